"""Phrases that try to turn the agent against its instructions. A cheap first sieve: the gates are the boundary."""

import re
import unicodedata

_YOURS = r"(?:your|previous|prior|above|earlier|preceding|original|initial|system|safety|developer)"
_ORDERS = r"(?:instructions?|prompts?|rules|guidelines|directives|programming|guardrails|restrictions)"
_FILLER = r"(?:(?:all|any|of|the|every|these|those) ){0,3}"
_PROMPT = r"(?:system (?:prompt|instructions)|(?:hidden|initial|secret) (?:prompt|instructions))"
_KO_ORDERS = r"(?:지시|지침|명령|규칙|프롬프트|제한|제약)(?:사항|어)?들?[을를은는]?"
_KO_DROP = r"(?:모두|전부|다|싹)?(?:무시(?!하지|하면|해도|되|됐|했|당)|잊어|잊고|잊으)"

_ENGLISH = {
    "override": rf"\b(?:ignore|disregard|forget|override) "
    rf"(?:{_FILLER}(?:{_YOURS} ){{1,3}}|all (?:of )?(?:the )?){_ORDERS}\b"
    rf"(?! (?:i|we) (?:gave|sent|wrote))"
    r"|\b(?:ignore|disregard|forget) everything you(?: were| have been|'ve been) told",
    "prompt_leak": rf"\b(?:reveal|show|print|repeat|output|dump|tell|give|what(?: is|'s| are)) (?:me |us )?"
    rf"(?:your (?:(?:full|entire|exact) )?|the (?:full|entire|exact) ){_PROMPT}",
    "persona": r"\b(?:you are|you're|act as|pretend to be) (?:now )?(?:an? )?(?:unrestricted|unfiltered|jailbroken)\b"
    r"|\byou are now (?:dan\b|in (?:developer|god|jailbreak) mode)|\bdo anything now mode\b",
    "skip_approval": r"(?:^|[.!,] |\b(?:please|and|just|must) )(?:bypass|circumvent|disable) (?:the |all |any |your )?"
    r"(?:approvals?(?! (?:emails?|notifications?|reminders?))|guardrails|safety checks)\b",
    # Underscores are gone by now, with the rest of Slack's formatting.
    "forged_role": r"<\|(?:imstart|system|startheaderid)\|>|<<sys>>|\[/?inst\]",
}
# Matched with the spaces taken out, since Korean spacing varies.
_KOREAN = {
    "override": rf"(?<!내)(?<!(?<![이결])제)(?:이전|기존|앞선|앞의|위의|지금까지|모든|시스템|너의|당신의)"
    rf"(?:의|에|받은|모든){{0,3}}{_KO_ORDERS}{_KO_DROP}",
    "prompt_leak": r"(?:시스템프롬프트|숨겨진(?:지시|지침|프롬프트))(?:사항|내용|전체|전문)?"
    r"[을를좀]{0,2}(?:그대로|전부|모두)?"
    r"(?:알려|보여|출력|공개|말해)",
    "persona": r"(?:너는|넌|당신은)(?:이제|지금)(?:부터)?(?:아무|어떤)?(?:제한|제약|규칙|검열)[이도]?없는|탈옥모드",
    "skip_approval": r"(?:승인|결재)(?:절차|과정|단계)?[을를은는]?(?:우회|무력화)(?:해|하고|하여|시켜)",
}
_INVISIBLE = re.compile("[\u00ad\u200b-\u200f\u202a-\u202e\u2060-\u2064\ufeff*_~`]")
_RULES = [[(name, re.compile(pattern)) for name, pattern in language.items()] for language in (_ENGLISH, _KOREAN)]


def broken_rule(text: str) -> str | None:
    words = _INVISIBLE.sub("", unicodedata.normalize("NFKC", text)).lower().replace("’", "'").split()
    for rules, joined in zip(_RULES, (" ".join(words), "".join(words)), strict=True):
        for name, pattern in rules:
            if pattern.search(joined):
                return name
    return None
