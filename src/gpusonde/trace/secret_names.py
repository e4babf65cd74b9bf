"""Tells from the name of a variable, an option or a header whether its value is a secret.

GPU programs have tokens, keys and passes that are no secret, so those words count only in context.
"""

import re
from itertools import pairwise

# `apiKey`, `API_KEY` and `--api-key` all have the same words. Digits part words too.
_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


# A word that ends in one of these, as PGPASSWORD does, is a secret wherever it stands.
_ALWAYS = tuple(
    _words(
        "password passwords passwd passphrase secret secrets credential credentials creds "
        "authorization cookie cookies bearer jwt apikey apikeys accesskey secretkey privatekey "
        "apitoken authtoken accesstoken hftoken sshpass storepass keypass passin passout "
        "webhook webhooks"
    )
)
# These are secrets unless the word before or after says otherwise.
_ANYWHERE = _words("token key auth pass pw")
# Alone, these are the working directory, a pattern and a signal.
_AS_LAST_WORD = _words("pwd pat sig signature")
_JOINED = re.compile(r"(.+)(token|key|auth|pass|pwd)")
_PLAIN_WORDS = _words(
    "monkey donkey turkey hockey jockey whiskey bypass compass encompass surpass overpass "
    "underpass subpass allpass oldpwd noauth nokey"
)
_INNOCENT_BEFORE = _words(
    # A model's tokens.
    "bos eos eot eog pad unk sep cls mask stop start end first last next per max min num n "
    "special image class "
    # Keys of tables, of keyboards and of video.
    "sort cache primary foreign partition group row index lookup config input output text "
    "prompt label column public pub hot exit quit toggle color colour chroma luma "
    # Passes of a renderer, an encoder or a compiler.
    "render depth shadow pre post forward backward single multi one two second final compute "
    "z blur low high band print before after"
)
_INNOCENT_AFTER = _words(
    "frame frames interval rate dim dims heads cache value embd embedding embeddings ids budget "
    "timeout index order color colour pipeline plugin through log logs"
)
# An encoder's.
_PASS_NUMBER = re.compile(r"\d\d?")
# After one of these, a token or a key is a secret wherever it stands.
_CREDENTIALS = _words("token tokens key keys")
_ISSUERS = _words(
    "api access auth private refresh session signing encryption license master hf hub gh github "
    "gitlab npm pypi slack openai"
)
# A name that ends in one of these tells where a secret is, or something about it.
_ABOUT_A_SECRET = _words(
    "file files path dir directory env stdin fd name type length len size count limit mode "
    "method helper store prompt sock socket"
)
# Where a token is asked for is no secret, but SECRET_URL and WEBHOOK_URL are.
_ADDRESSES = _words("url endpoint")
# An option that begins with one of these is a switch, and what follows is not its value.
_SWITCHES = _words("no ask enable disable skip show require allow")


def _words_of(name: str) -> list[str]:
    """Also parts a word such as DBPASS, whose capitals do not show where its last part begins."""
    words: list[str] = []
    for word in map(str.lower, _WORD.findall(name)):
        is_whole = word in _PLAIN_WORDS or word.endswith(_ALWAYS)
        joined = None if is_whole else _JOINED.fullmatch(word)
        words += joined.groups() if joined else [word]
    return words


def is_secret(name: str, value: str) -> bool:
    words = _words_of(name)
    if not words or words[-1] in _ABOUT_A_SECRET:
        return False
    if any(word.endswith(_ALWAYS) for word in words):
        return True
    if words[-1] in _ADDRESSES:
        return False
    for before, word in pairwise(words):
        if before in _ISSUERS and word in _CREDENTIALS:
            return True
        if before in _CREDENTIALS and word in _ISSUERS:
            return True
    if words == ["pass"]:
        return not _PASS_NUMBER.fullmatch(value)
    if len(words) == 1:
        return words[0] in _ANYWHERE
    if words[-1] in _AS_LAST_WORD and words[-2] not in _INNOCENT_BEFORE:
        return True
    return any(
        word in _ANYWHERE and before not in _INNOCENT_BEFORE and after not in _INNOCENT_AFTER
        for before, word, after in zip(["", *words], words, [*words[1:], ""], strict=False)
    )


def takes_secret(option: str, value: str) -> bool:
    """Whether `value`, the word after this option, is a secret."""
    return is_secret(option, value) and _words_of(option)[0] not in _SWITCHES
