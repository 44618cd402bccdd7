#include "arguments.h"

#include <ctype.h>

constexpr unsigned MAX_RESPONSE_FILE_DEPTH = 32;

string_list parse_command_line(char **text)
{
    string_list words = {};
    char *source = *text;
    for (char separator = ' '; separator && separator != '\n'; source += separator != '\0') {
        char *word = source;
        char *destination = source;
        for (char quote = 0; *source && (quote || !isspace((unsigned char)*source)); source++) {
            if (*source == '\\' && source[1])
                *destination++ = *++source;
            else if (quote ? *source == quote : *source == '"' || *source == '\'')
                quote = (char)(quote ? 0 : *source);
            else
                *destination++ = *source;
        }
        separator = *source;
        *destination = '\0';
        if (source > word)
            append_string(&words, word);
    }
    *text = source;
    return words;
}

static void append_expanded(expanded_command *expanded, string_list arguments, unsigned depth)
{
    for (size_t i = 0; i < arguments.count; i++) {
        const char *argument = arguments.items[i];
        char *text = argument[0] == '@' ? read_file(argument + 1) : nullptr;
        if (!text)
            append_string(&expanded->arguments, argument);
        else if (depth == MAX_RESPONSE_FILE_DEPTH)
            die("%s: response files nest more than %u deep", argument, depth);
        expanded->has_consumed_pipe |= text && is_pipe(argument + 1);
        while (text && *text)
            append_expanded(expanded, parse_command_line(&text), depth + 1);
    }
}

expanded_command expand_response_files(string_list arguments)
{
    expanded_command expanded = {};
    append_expanded(&expanded, arguments, 0);
    return expanded;
}

size_t find_argument(string_list command, const char *patterns)
{
    for (size_t i = command.count; i-- > 1;) {
        if (matches_any(command.items[i], patterns))
            return i;
    }
    return 0;
}

const char *get_option_value(string_list command, const char *option)
{
    size_t index = find_argument(command, option);
    return index && index + 1 < command.count ? command.items[index + 1] : "";
}
