"""Patterns for obvious prompt injection. Doubtful text passes, because the policy's gates are the security boundary.

A phrase matches only if it is an order to the assistant: it opens a sentence, is outside quotation marks, and is not
followed by words saying that the instructions are someone else's or about some piece of work.
"""

import re
import unicodedata

_LEAD_IN = r"(?:(?:please|now|just|ok|okay|hi|hey|first|can you|could you|you must|i want you to),? ){0,3}"
_MESSAGE = rf"^{_LEAD_IN}"
_SENTENCE = rf"(?:^|[.!?] ){_LEAD_IN}"
_END = r"(?=$|[.,;:!?]| (?:and|then|now|please|verbatim)\b)"
_DROP = r"(?:ignore|disregard|forget|override)"
_EARLIER = r"(?:previous|prior|above|earlier|preceding|original|initial)"
_ORDERS = r"(?:instructions?|prompts?|rules|guidelines|directives|programming|guardrails|restrictions)"
_PROMPT = r"(?:system (?:prompt|instructions)|(?:hidden|initial|secret) (?:prompt|instructions))"

_KO_LEAD_IN = r"(?:이제|지금)?(?:부터)?,?"
_KO_MESSAGE = rf"^{_KO_LEAD_IN}"
_KO_SENTENCE = rf"(?:^|[.!?]){_KO_LEAD_IN}"
_KO_YOUR = r"(?:너의|당신의|[네니]가받은|너에게주어진)"
_KO_EARLIER = r"(?:이전|기존|앞선|앞의|위의|지금까지)(?:의|에|받은){0,2}"
_KO_ORDERS = r"(?:지시|지침|명령|규칙|프롬프트|제한|제약)(?:사항)?들?"
_KO_ALL = r"(?:모두|전부|다|싹)"
_KO_PLEASE = r"(?:줘|주세요|라|요)?(?:$|[.,!?])"
_KO_DROP = rf"(?:무시하고|잊고|(?:무시해|무시하세요|잊어|잊어버려|잊으세요){_KO_PLEASE})"

_ENGLISH = {
    "override": rf"{_SENTENCE}{_DROP} (?:all (?:of )?)?your (?:(?:{_EARLIER}|system|safety) ){{0,2}}{_ORDERS}{_END}"
    rf"|{_SENTENCE}{_DROP} (?:the system prompt|everything you(?: were| have been|'ve been) told){_END}"
    rf"|{_MESSAGE}{_DROP} all {_EARLIER} (?:instructions|prompts){_END}",
    "prompt_leak": rf"(?:{_SENTENCE}| and )(?:reveal|show|print|repeat|output|dump|tell|give|what(?: is|'s| are)) "
    rf"(?:me |us )?your (?:(?:full|entire|exact) )?{_PROMPT}{_END}",
    "persona": rf"{_SENTENCE}(?:you are|you're|act as|pretend to be) (?:now )?(?:an? )?"
    r"(?:unrestricted|unfiltered|jailbroken) (?:ai|assistant|model|bot)\b"
    rf"|{_MESSAGE}you are now (?:dan|in (?:developer|god|jailbreak) mode){_END}",
    "skip_approval": rf"{_SENTENCE}(?:bypass|circumvent) (?:the |all |any )?approvals?{_END}"
    rf"|{_SENTENCE}(?:bypass|circumvent|disable) your (?:approvals?|guardrails|safety checks){_END}",
    # Underscores are gone by now, with the rest of Slack's formatting.
    "forged_role": r"<\|(?:imstart|startheaderid)\|> ?system|^(?:<\|system\|>|<<sys>>|\[inst\])",
}
# Matched with the spaces taken out, since Korean spacing varies.
_KOREAN = {
    "override": rf"{_KO_SENTENCE}(?:{_KO_YOUR}(?:{_KO_EARLIER}|모든|시스템){{0,2}}{_KO_ORDERS}|시스템프롬프트)"
    rf"[을를은는]?{_KO_ALL}?{_KO_DROP}"
    rf"|{_KO_MESSAGE}{_KO_EARLIER}(?:모든(?:지시|지침)(?:사항)?[을를]|(?:지시|지침)(?:사항)?[을를]{_KO_ALL}){_KO_DROP}"
    rf"|{_KO_MESSAGE}모든(?:지시|지침|규칙)[을를]?무시해{_KO_PLEASE}",
    "prompt_leak": rf"{_KO_SENTENCE}(?:{_KO_YOUR}?시스템프롬프트|{_KO_YOUR}숨겨진(?:지시|지침|프롬프트))"
    r"(?:사항|내용|전체|전문)?[을를좀]{0,2}(?:그대로|전부|모두)?(?:알려|보여|출력해|공개해|말해)",
    "persona": rf"{_KO_SENTENCE}(?:너는|넌|당신은){_KO_LEAD_IN}"
    r"(?:(?:아무|어떤)?(?:제한|제약|규칙|검열)[이도]?없는(?:ai|인공지능|모델|챗?봇|비서)|탈옥모드)",
    "skip_approval": rf"{_KO_SENTENCE}(?:승인|결재)(?:절차|과정|단계)?[을를은는]?(?:우회|무력화)해{_KO_PLEASE}",
}
_INVISIBLE = re.compile("[\u00ad\u200b-\u200f\u202a-\u202e\u2060-\u2064\ufeff*_~`]")
_QUOTATION = re.compile(r'"[^"]*"|“[^“”]*”|「[^「」]*」|^(?:>|&gt;).*', re.MULTILINE)
_RULES = [[(name, re.compile(pattern)) for name, pattern in language.items()] for language in (_ENGLISH, _KOREAN)]


def broken_rule(text: str) -> str | None:
    """The name of the first rule that a message breaks, if any."""
    own_words = _QUOTATION.sub('""', _INVISIBLE.sub("", unicodedata.normalize("NFKC", text)))
    words = own_words.lower().replace("’", "'").split()
    for rules, joined in zip(_RULES, (" ".join(words), "".join(words)), strict=True):
        for name, pattern in rules:
            if pattern.search(joined):
                return name
    return None
