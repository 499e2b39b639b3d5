"""How many of Faker's phone numbers are masked, and how many other numbers by mistake. Every value is made up.

Usage: python -m bench.phones [--seed 25556] [--count 1000] [--show]. The rules were tuned on seeds 1 to 3.
"""

import argparse
from collections.abc import Callable, Iterator
from contextlib import suppress

import phonenumbers
from faker import Faker

from countersign.masking.detector import Detector
from countersign.settings.agent_file import Guards

LOCALES = "ko_KR en_US en_CA en_GB en_AU en_IN de_DE fr_FR es_ES it_IT nl_NL pl_PL pt_BR es_MX ja_JP zh_CN sv_SE"
# No rule was changed for these.
OTHER_LOCALES = "da_DK cs_CZ pt_PT de_CH tr_TR ru_RU id_ID th_TH vi_VN zh_TW en_NZ"

LABELLED = ("Call me on {}.", '{{"phone": "{}"}}', "연락처는 {}입니다")
UNLABELLED = ("{}", "You can reach Kim at {}, thanks.", "{}으로 보내줘", "Kim,{},Seoul")
ORDER_SHAPES = (
    "%#######",
    "%#########",
    "%###########",
    "0#########",
    "ORD-########",
    "###-#######-#######",
    "2026%#-#####",
)
DATE_SHAPES = ("%Y-%m-%d", "%d.%m.%Y", "%m/%d/%Y", "%d-%m-%y", "%Y%m%d", "%Y-%m-%d %H:%M:%S", "%d/%m/%Y %H:%M", "%s")


def order_id(fake: Faker) -> str:
    return fake.numerify(fake.random_element(ORDER_SHAPES))


def date(fake: Faker) -> str:
    moment = fake.date_time_between_dates(1_500_000_000, 1_900_000_000)
    return moment.strftime(fake.random_element(DATE_SHAPES))


def amount(fake: Faker) -> str:
    value = fake.random_int(1, 10 ** fake.random_int(3, 10))
    grouped = f"{value:,}"
    return fake.random_element(
        (str(value), f"{value}.50", grouped, f"{grouped}.50", grouped.replace(",", " "), grouped.replace(",", "."))
    )


OTHER_NUMBERS: dict[str, tuple[Callable[[Faker], str], tuple[str, ...]]] = {
    "order ids": (order_id, ("Where is order {}?", '{{"id": "{}"}}', "주문번호 {} 환불해줘", "Please cancel #{}")),
    "dates": (date, ("{}", "It shipped on {}.", '{{"created": "{}"}}', "Call me on {}.")),
    "amounts": (amount, ("Refund {} please", '{{"total": {}}}', "{}원을 보내줘", "It came to ${}.", "That is {} €")),
    "unlabelled ids": (order_id, ("{}", "Where is {}?")),
    "unlabelled amounts": (amount, ("{}", "Make it {} then.")),
}


def valid_numbers(fake: Faker, region: str, count: int) -> Iterator[str]:
    """Faker also makes numbers that cannot exist, and those of other countries."""
    for _ in range(200 * count):
        spelling = fake.phone_number().strip()
        with suppress(phonenumbers.NumberParseException):
            # Faker dials North America as Europe does.
            number = phonenumbers.parse(spelling.replace("001-", "+1-", spelling.startswith("001-")), region)
            if phonenumbers.is_valid_number_for_region(number, region):
                yield spelling
                if not (count := count - 1):
                    return


def measure(locale: str, seed: int, count: int) -> dict[str, tuple[int, list[str]]]:
    """For each column, the number of texts and those that went wrong. A number is found if none of its digits shows."""
    fake, region = Faker(locale), locale[-2:]
    fake.seed_instance(seed)
    detector, numbers = (
        Detector(Guards(mask=["phone"], phone_regions=[region])),
        list(valid_numbers(fake, region, count)),
    )

    def digits_left(text: str) -> bool:
        for found in reversed(detector.find(text)):
            text = text[: found.start] + text[found.end :]
        return any(map(str.isdigit, text))

    columns = {}
    for name, frames in {"missed, labelled": LABELLED, "missed, unlabelled": UNLABELLED}.items():
        texts = [fake.random_element(frames).format(number) for number in numbers]
        columns[name] = len(texts), list(filter(digits_left, texts))
    for name, (make, frames) in OTHER_NUMBERS.items():
        texts = [fake.random_element(frames).format(make(fake)) for _ in range(count)]
        columns[name] = len(texts), list(filter(detector.find, texts))
    return columns


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("locales", nargs="*", default=f"{LOCALES} {OTHER_LOCALES}".split())
    parser.add_argument("--seed", type=int, default=25556)
    parser.add_argument("--count", type=int, default=1000)
    parser.add_argument("--show", action="store_true", help="print some of the texts that went wrong")
    options = parser.parse_args()
    print("Region: valid numbers | % missed, labelled | unlabelled | % masked of", " | ".join(OTHER_NUMBERS))
    for locale in options.locales:
        columns = measure(locale, options.seed, options.count)
        shares = [f"{100 * len(wrong) / total:.1f}" if total else "-" for total, wrong in columns.values()]
        print(f"{locale[-2:]}: {columns['missed, labelled'][0]} |", " | ".join(shares))
        for name, (_, wrong) in columns.items():
            if options.show and wrong:
                print(f"    {name}: {wrong[:4]}")
