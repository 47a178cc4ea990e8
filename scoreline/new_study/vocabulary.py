"""Words that say what a column or a label is, in the languages that exports commonly use.

All are in snake_case, so without accents, and each matches whole words of a name.
"""

import re

from scoreline.core import names


def _any_of(words: str) -> str:
    return f"(?:{'|'.join(words.split())})"


def _set_of(words: str) -> set[str]:
    return set(words.split())


def _within(words: str) -> re.Pattern[str]:
    return re.compile(rf"(?:^|_){_any_of(words)}\d*(?:_|$)")


# Labels of the target. A test's result stands for yes or no too.
YES = names.YES | _set_of("+ positive pos")
NO = names.NO | _set_of("-1 - negative neg")
NEGATION = _within("no not non never un sin sem nicht kein не без unpaid impagado")
BAD = _within(
    r"bad default\w* charged?_?off written_off write_?off delinquen\w+ fraud\w* churn\w* attrit\w+ "
    r"exited lost loss(es)? fail\w* bankrupt\w* dead died death malignant spam risk\w* claims? "
    r"unpaid rejected declined denied cancel+ed mal[oa] mora moros[oa] impag\w+ incumpl\w+ "
    r"castigad[oa] inadimpl\w+ mau defaut mauvais impaye ausfall schlecht дефолт плох\w+ отток"
)
GOOD = _within(
    r"good paid repaid settled completed? won approv\w+ accepted granted retained stayed alive "
    r"survived benign legit\w* purchas\w+ bought buy\w* convert\w+ conversion subscribed? "
    r"respon[ds]\w+ success\w* call_?back hired promoted "
    r"buen[oa] pagad[oa] aprobad[oa] compr[ao] venta bom pago bon "
    r"rembourse achat gut bezahlt kauf хорош\w+ погашен\w* покупка"
)
BURDEN = _within("interest premium costs? fees? debt delay lgd ead costo deuda")
UNFINISHED = _within(
    r"current open active pending ongoing running issued in_progress in_repayment grace late "
    r"past_?due unknown undecided indeterminate vigente pendiente en_curso al_dia activ[oa] "
    r"em_aberto en_cours laufend offen текущ\w+ активн\w+"
)

# Names of ids.
_MARK = _any_of("id no nr num number key code ref numero codigo cod nummer номер код")
_PERSON = _any_of(
    "customer cust client user member borrower applicant patient person employee student "
    "subscriber household cliente usuario socio paciente kunden? клиента?"
)
_RECORD = _any_of(
    "account acct loan contract application policy order case transaction invoice record visit "
    "cuenta contrato prestamo credito poliza pedido conta compte dossier konto vertrags? договора?"
)
_OF = "_?(?:de_|do_|da_)?"
ID = _within("id uuid guid identifier identificador ид")
CASE_ID = re.compile(
    rf"id|{_PERSON}|cedula|dni|ssn|cpf"
    rf"|(?:.*_)?(?:{_PERSON}|{_RECORD})_?{_MARK}|{_MARK}{_OF}(?:{_PERSON}|{_RECORD})"
)
RECORD = re.compile(_RECORD)
_CASES = (
    "loan application account contract policy order transaction invoice visit "
    "customer client member borrower applicant patient employee student subscriber household"
)
# The report's English nouns, each with the words in a name that call for it.
CASE_NOUNS = {noun: f"{noun}(id)?" for noun in _CASES.split()}
EVENT_NOUNS = {
    "default": "default(ed|s)?",
    "charge-off": "charged?_?off",
    "fraud": "fraud(ulent)?",
    "departure": "(churn(ed)?|attrition|exited)",
    "claim": "claim(ed|s)?",
    "purchase": "(purchased?|bought)",
    "conversion": "conver(ted|sion)",
    "cancellation": "cancel+(ed|ation)",
    "failure": "fail(ed|ure)",
}
ROW_NUMBER = re.compile(r"column_1|index|idx|row(_?(number|num|no|names?))?|obs|no|nr|s[lr]?_?no")
SAMPLE_WEIGHT = re.compile(r"(sample|sampling|case|survey)_?weights?|peso_muestral")
EXPOSURE = re.compile(
    r"((earned|policy|total)_)?(exposures?|expos?|exp_weights?)(_(time|years?|months|days))?"
    r"|(person|patient|policy|vehicle|car)_?(time|years|months|days)|p_?y(ea)?rs"
    r"|(time|years|months|days)_(at_risk|exposed|insured)"
)

# Names of dates.
CASE_DATE = _within(
    r"snapshot as_?of observ\w+ report\w* period\w* application applied issued? originat\w+ "
    r"decision order visit transaction sale sold created corte solicitud visita stichtag"
)
_BIRTH = r"birth\w* dob born nacimiento nascimento naissance geburts\w* рождения"
OTHER_DATE = _within(
    rf"{_BIRTH} earliest first last updated? modified "
    r"hire\w* joined signup enrol\w* "
    r"next previous since matur\w+ expir\w+ due end closed? default\w* vencimiento ultim[oa]"
)
PERIOD = re.compile(
    r"(?:(?:snapshot|report|reporting|obs|observation|fiscal)_)?"
    r"(?:time|period|periodo|month|mes|week|quarter|year|ano|wave|snapshot|yyyymm|year_?month)"
)

# Names of protected columns, and labels that show one whatever its name.
PROTECTED = _within(
    r"sex gender male female sexo genero sexe geschlecht sesso geslacht płec plec пол 性别 性別 "
    r"marital\w* marriage married civil_status personal_status estado_civil stato_civile "
    r"etat_civil situation_familiale familienstand семейное_положение "
    r"race racial ethnic\w* hispan\w* non_?white african_american native_american "
    r"raza raca etnia ethnie caste раса "
    r"religio\w+ religiao konfession религия вероисповедание "
    r"nationalit\w+ citizenship national_origin native_country country_of_birth birth_country "
    r"foreign_worker nacionalidade? staatsangehorigkeit национальность гражданство "
    r"disability discapacidad deficiencia handicap behinderung инвалидность "
    r"pregnan\w+ embarazo sexual_orientation"
)
POSTCODE = _within(
    r"zip zipcode post_?code postal postalcode pin_?code cep plz postleitzahl почтовый_индекс"
)
PROTECTED_LABELS = _set_of(
    "male female man woman men women hombre mujer masculino femenino feminino homme "
    "femme mannlich weiblich мужской женский муж жен husband wife married divorced "
    "widowed casado casada soltero soltera divorciado viudo verheiratet ledig "
    "christian muslim jewish hindu buddhist catholic protestant hispanic caucasian "
    "asian latino latina"
)
# Alone these may be a car's paint. Beside another sign of a person, they are her race.
COLOUR_LABELS = _set_of("white black")
BIRTH = _within(_BIRTH)

# Whether an outcome is a credit default: by its own words, or by those of the table around it.
DEFAULT = re.compile(
    r"default|delinq|dlq|charged?_?off|writ\w+_?off|arrears|(^|_)(dpd|npl|mora)(\d|_|$)|moros|impag"
    r"|incumpl|inadimpl|defaut|impaye|ausfall|дефолт|credit|kredit|loan_?status"
)
NOT_DEFAULT = _within(r"fraud\w* churn\w* attrit\w+ exited claims?")
LENDING = re.compile(
    r"loan|credit|kredit|debt|borrow|mortg|prestamo|deuda|кредит|долг|(^|_)dti(_|$)"
)

# Names of numbers that stand for labels.
_CODE = _any_of("id code cd type category tipo codigo cod categoria typ код тип")
CODE = re.compile(rf".*_{_CODE}|{_CODE}(_.*)?")
NOMINAL = re.compile(
    r"(?:.*_)?"
    + _any_of(
        "region state country city district branch store channel segment sector industry product "
        "occupation job education purpose status ciudad sucursal canal ocupacion educacion регион"
    )
)
COUNTED = _within("n num number count total sum amount amt years months days age per in at since")

# Names of amounts.
BALANCE = _within("bal balance bill debt owed outstanding saldo deuda solde задолженность")
LIMIT = _within("limit lim limite cupo kreditlimit лимит")
NOT_AN_AMOUNT = _within(r"ratio rate pct percent share util\w* to per num number count score")

# Names in related tables.
KEY_MARK = re.compile(rf"(?:^|_){_MARK}(?:_|$)|(?:(?<=customer)|(?<=account)|(?<=user))id$")
KEY = re.compile(r".*_(?:id|no|nr|number|key|ref)|(?:.*_)?(?:sku|upc|ean|isbn|iban)")
PLANNED = _within(r"due matur\w+ expir\w+ next scheduled planned vencimiento")
CALENDAR = re.compile(r"(?:.*_)?(?:year|quarter|month|week|weekday|day|hour|minute|ano|mes|dia)")
AMOUNT = _within(
    r"amount amt value sales spend spent revenue paid payment cost price total quantity qty units "
    r"number importe monto valor cantidad montant betrag сумма"
)
