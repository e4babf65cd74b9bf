"""Takes the secrets out of a command, before it is saved or shown.

A secret is known by the name that it comes with: a variable's, an option's, a header's or a
field's. A word may be a command in its turn, as after `sh -c`, and is then read as a shell would.
"""

import re
import shlex
from collections.abc import Sequence
from pathlib import PurePath

from gpusonde.trace.secret_names import is_secret, takes_secret

MASK = "***"

_NAME = r"[A-Za-z_][\w.-]{0,99}"
_OPTION = re.compile(rf"--?{_NAME}")
# A password may begin with a dash too.
_SURE_OPTION = re.compile(r"--[a-z][a-z0-9_-]*(=.*)?|-[A-Za-z]|--", re.DOTALL)
# As in --args=--token, which hands an option on to another program.
_HANDED_ON = re.compile(rf"--?{_NAME}=(?=-)")
# These name a variable and give it no value, as in `env -u HF_TOKEN ./app`.
_VARIABLE_OPTION = re.compile(r"-i?u|-e|-x|--unset|--env|--export")
_SCRIPT_OPTION = re.compile(r"-[a-z]{0,3}c|-S|--command|--split-string|--wrap")
_USER_OPTIONS = ("-u", "-U", "--user", "--proxy-user", "--username", "--login")
_JOINED_USER_OPTION = re.compile(rf"(?:{'|'.join(_USER_OPTIONS)})=|-u")
# Not the numbers of a user and a group.
_USER_AND_PASSWORD = re.compile(r"([A-Za-z][\w.@+-]*:).+", re.DOTALL)

# These have the value as their last group, and before it a `name` that may say it is secret.
_WHOLE_WORD_FORMS = (
    # NAME=VALUE and --name=VALUE
    re.compile(rf"[-+]{{0,2}}(?P<name>{_NAME})\+?=(.+)", re.DOTALL),
    # --env=NAME=VALUE and --args=--name=VALUE
    re.compile(rf"--?{_NAME}=-{{0,2}}(?P<name>{_NAME})=(.+)", re.DOTALL),
    # Name: VALUE, as a header. With no space, only what cannot be a host and its port.
    re.compile(rf"(?:--?{_NAME}=)?(?P<name>{_NAME}): +(.+)", re.DOTALL),
    re.compile(rf"(?i)(?:--?{_NAME}=|-H)?(?P<name>(?:proxy-)?authorization|x-[\w-]+): *(.+)"),
)
_INNER_FORMS = (
    # "name": "VALUE" in JSON, and name = 'VALUE' in a script.
    re.compile(rf"""(?<![\w.-])(?P<name>{_NAME})["']?\]? ?[:=] ?"((?:\\.|[^"\\])+)(?=")"""),
    re.compile(rf"""(?<![\w.-])(?P<name>{_NAME})["']?\]? ?[:=] ?'([^']+)(?=')"""),
    # {name: VALUE} in YAML, and a number in JSON.
    re.compile(
        rf"""(?<=[{{,\n])\s{{0,40}}["']?(?P<name>{_NAME})["']?: *([^\s,{{}}'"][^,{{}}'"\n]*)"""
    ),
)
# In a URL's query, or in a list of settings.
_LISTED_SETTING = re.compile(rf"""(?<=[?&#,{{])(?P<name>{_NAME})=([^\s&,;'"]+)""")
# A password may hold a slash or an @, but digits before a slash are a port.
_URL_PASSWORD = re.compile(r"""(://[^\s/:'"]{0,200}:)(?!\d+[/,?])[^\s'"]{1,2000}(?=@)""")
# Over HTTP a user with no password is a token.
_URL_TOKEN = re.compile(r"""(https?://)[^\s/:@'"?]+(?=@[^\s@/]*(?![^\s/]))""")

_QUOTED = r"""'([^']*)'|"((?:\\.|[^"\\])*)"|\\(.)"""
_QUOTED_PART = re.compile(_QUOTED, re.DOTALL)
_SHELL_WORD = re.compile(rf"(?:{_QUOTED}|[^\s;&|()<>`])+", re.DOTALL)
_CONTINUED_LINE = "\\\n"
_DEEPEST_SCRIPT = 8

_ENV_OPTION_WITH_VALUE = re.compile(r"-[iv0]*[uCa]|--unset|--chdir|--argv0")
_ENV_SPLIT_OPTION = re.compile(r"-[iv0]*S|--split-string=?")


def masked_command(command: Sequence[str]) -> list[str]:
    """The command with MASK in place of each secret. Masking it again changes nothing."""
    return _masked_words(command, depth=0)


def program_name(command: Sequence[str]) -> str:
    """The file name of the program. After `env`, that of the one which it runs."""
    words = masked_command(command) or [""]
    while PurePath(words[0]).name == "env" and (inner := _command_of_env(words[1:])):
        words = inner
    return PurePath(words[0]).name


def _command_of_env(arguments: Sequence[str]) -> list[str]:
    """What follows env's own options and variables."""
    words = list(arguments)
    while words and (words[0].startswith("-") or "=" in words[0]):
        word = words.pop(0)
        if _ENV_OPTION_WITH_VALUE.fullmatch(word):
            del words[:1]
        elif option := _ENV_SPLIT_OPTION.match(word):
            script = word[option.end() :] or (words.pop(0) if words else "")
            words[:0] = [_QUOTED_PART.sub(_unquoted, e[0]) for e in _SHELL_WORD.finditer(script)]
    return words


def _masked_words(words: Sequence[str], depth: int) -> list[str]:
    return [
        MASK if _is_secret_value(word, previous, earlier) else _masked_word(word, previous, depth)
        for earlier, previous, word in zip(["", "", *words], ["", *words], words, strict=False)
    ]


def _is_secret_value(word: str, previous: str, earlier: str) -> bool:
    """Whether the two words before it say so, as `--token` and `--set api_key` do."""
    if not word or _SURE_OPTION.fullmatch(word):
        return False
    if option := _HANDED_ON.match(previous):
        previous = previous[option.end() :]
    if _OPTION.fullmatch(previous):
        return takes_secret(previous, word)
    may_set = earlier == "set" or _OPTION.fullmatch(earlier)
    if not may_set or _VARIABLE_OPTION.fullmatch(earlier) or takes_secret(earlier, previous):
        return False
    # Only the last part counts, since key.pem is a file and db.password is a setting.
    return bool(re.fullmatch(_NAME, previous)) and is_secret(previous.rpartition(".")[2], word)


def _masked_word(word: str, previous: str, depth: int) -> str:
    option = _JOINED_USER_OPTION.match(word)
    if option and (login := _USER_AND_PASSWORD.fullmatch(word, option.end())):
        return option[0] + login[1] + MASK
    if previous in _USER_OPTIONS and (login := _USER_AND_PASSWORD.fullmatch(word)):
        return login[1] + MASK
    # In a script, a variable's value ends where the shell ends it.
    is_script = _SCRIPT_OPTION.fullmatch(previous) and " " in word
    if not is_script:
        for form in _WHOLE_WORD_FORMS:
            if (match := form.fullmatch(word)) and is_secret(match["name"], match[2]):
                return _masked_value(match)
    for form in _INNER_FORMS:
        word = form.sub(_masked_value, word)
    word = _masked_script(word, depth)
    word = _LISTED_SETTING.sub(_masked_value, word)
    return _URL_TOKEN.sub(rf"\1{MASK}", _URL_PASSWORD.sub(rf"\1{MASK}", word))


def _masked_value(match: re.Match[str]) -> str:
    if not is_secret(match["name"], match[2]):
        return match[0]
    return match.string[match.start() : match.start(2)] + MASK


def _masked_script(script: str, depth: int) -> str:
    """Only the words that had a secret are written anew, so the rest reads as it was typed."""
    script_in_one_line = script.replace(_CONTINUED_LINE, " ")
    matches = list(_SHELL_WORD.finditer(script_in_one_line))
    words = [_QUOTED_PART.sub(_unquoted, match[0]) for match in matches]
    if words == [script] or depth == _DEEPEST_SCRIPT:
        return script
    masked_words = _masked_words(words, depth + 1)
    if masked_words == words:
        return script
    pieces, end = [], 0
    for match, word, masked in zip(matches, words, masked_words, strict=True):
        if masked != word:
            is_bare = match[0] == word
            pieces += [
                script_in_one_line[end : match.start()],
                masked if is_bare else shlex.quote(masked),
            ]
            end = match.end()
    return "".join([*pieces, script_in_one_line[end:]])


def _unquoted(part: re.Match[str]) -> str:
    in_single_quotes, in_double_quotes, escaped = part.groups()
    if in_double_quotes:
        return re.sub(r'\\(["\\$`])', r"\1", in_double_quotes)
    return in_single_quotes or escaped or ""
