version: "0.2.0"
description: Stackful fibers for C, with channels, locks and scopes, inside one FreeRTOS task
license: MIT
dependencies:
  idf: ">=5.2" # the first with GCC 13
