/* The part of board.h that the scenarios need, on Linux. */
#include "board.h"

#include <stdio.h>
#include <stdlib.h>

void board_write(const char *text)
{
    fputs(text, stdout);
}

void board_exit(int status)
{
    exit(status);
}
