import pytest

from scoreline.core.addresses import holds_secret, shown
from scoreline.core.errors import UserError
from scoreline.core.params import parse_params
from tests.support import study_params

SECRET = [
    "https://host/a.csv?user=a@b.com&token=hunter2",
    "https://host:8443/a.csv?user=a@b.com&api_key=hunter2",
    "https://ann:hunter2@host/a.csv",
    "https://hunter2@host/a.csv",
    "https://host/a.csv?X-Amz-Signature=hunter2",
    "https://host/a.csv?sv=2020&sig=hunter2",
    "https://host/a.csv?t=hunter2hunter2hunter2",
    "https://host/a.csv#access_token=hunter2",
    "postgresql://ann:hunter2@host/risk",
    "postgresql://ann:a/b?c#d@hunter2@host/risk",
    "postgresql://ann@host/risk?password=hunter2",
    "mssql+pyodbc:///?odbc_connect=UID%3Dann%3BPWD%3Dhunter2",
    "s3://key:hunter2@bucket/a.csv",
]
PLAIN = [
    "data/raw/a?b@c.csv",
    r"C:\data\loans.csv",
    "https://host/a.csv?format=csv&gid=1234567890123456789&author=a@b.com",
    "https://host:8443/a@v1/loans.csv",
    "postgresql://reader@host:5432/risk?sslmode=require",
    "postgresql://reader@[::1]/risk",
    "sqlite:///bank.db",
]


@pytest.mark.parametrize("address", SECRET)
def test_a_secret_is_refused_and_never_shown(address):
    assert "hunter2" not in shown(address)
    with pytest.raises(UserError, match=r"source\.env") as error:
        parse_params(study_params(source={"path": address}))
    assert "hunter2" not in str(error.value)


@pytest.mark.parametrize("address", PLAIN)
def test_an_ordinary_address_is_allowed(address):
    assert not holds_secret(address)
