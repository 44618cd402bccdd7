#include "board.h"

#include <stdarg.h>

static void write_number(unsigned number, unsigned base)
{
    if (number >= base)
        write_number(number / base, base);
    board_write((char[]){"0123456789abcdef"[number % base], '\0'});
}

void board_printf(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    for (; *format; format++) {
        if (*format != '%') {
            board_write((char[]){*format, '\0'});
        } else if (*++format == 's') {
            board_write(va_arg(arguments, const char *));
        } else {
            unsigned number = va_arg(arguments, unsigned);
            bool is_negative = *format == 'd' && (int)number < 0;
            board_write(is_negative ? "-" : "");
            write_number(is_negative ? -number : number, *format == 'd' ? 10 : 16);
        }
    }
    va_end(arguments);
}
