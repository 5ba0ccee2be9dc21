"""Sensitive values that belong to nobody, put together here so that no file holds one."""

from stdnum import iban, luhn
from stdnum.cn import ric

FILLER = "Ab1Cd2Ef3"


def filler(length):
    return (FILLER * length)[:length]


def grouped(digits):
    return " ".join(digits[start : start + 4] for start in range(0, len(digits), 4))


EMAIL = "@".join(["night.desk", "invented-harbour.net"])
# From the ranges that are kept for drama.
PHONE = " ".join(["+44", "20", "7946", "0958"])
US_PHONE = "-".join(["202", "555", "0143"])
MOBILE = "139" + "12345678"
CARD = "4" + "12" * 7 + luhn.calc_check_digit("4" + "12" * 7)
IBAN = "BE" + iban.calc_check_digits("BE00" + "123" * 4) + "123" * 4
SSN = "-".join(["123", "45", "6789"])
RESIDENT = "110101" + "19000101" + "001"
RESIDENT += ric.calc_check_digit(RESIDENT + "0")
TOKEN = "hf_" + filler(34)
KEY_HEADER = "-----BEGIN RSA " + "PRIVATE KEY-----"
PRIVATE_KEY = "\n".join([KEY_HEADER, filler(64), filler(20) + "==", KEY_HEADER.replace("BEGIN", "END")])
