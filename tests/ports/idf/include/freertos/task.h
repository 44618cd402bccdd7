#include "../../mock.h"
