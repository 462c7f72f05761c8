"""What counts as a credential where a path belongs."""

import pytest

from storeconn import ConfigError
from storeconn.filesystem import names
from storeconn.secrecy import holds_credential

KEY = "ab/" + "c" * 83 + "=="


@pytest.mark.parametrize(
    "text",
    [
        "AccountKey=hush",
        "azblob://accountkey=hush",
        "BlobEndpoint=https://host/acme; AccountKey = hush",
        "box/AccountKey=hush;AccountName=acme",
        f"box/AccountKey={KEY}",
        f"box/AccountKey={KEY}/a.csv",
        "box/SharedAccessSignature=sig=hush",
        "UseDevelopmentStorage=true",
        "box/a.csv?sv=1&sig=hush",
    ],
)
def test_a_credential_is_refused_as_a_path(text):
    assert holds_credential(text)
    with pytest.raises(ConfigError, match="holds a credential"):
        names.parse(text, ["azblob"])


@pytest.mark.parametrize(
    "path",
    [
        "box/sales/accountkey=42/part.parquet",
        "box/sales/AccountKey=42",
        "box/sales/CustomerAccountKey=*/*.csv",
        f"box/AccountKey=42/{'long/' * 20}year=2027/a.csv",
        "box/sig=1/a;b.csv",
    ],
)
def test_a_partition_folder_is_no_credential(path):
    assert not holds_credential(path)
    assert names.parse(f"azblob://{path}", ["azblob"]) == (path, None)
