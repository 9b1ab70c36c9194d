import pytest

from footfall.models.errors import FootfallError
from footfall.streams.site_files import load_site


def shares(tmp_path, content):
    (path := tmp_path / "site.csv").write_bytes(content)
    return load_site(path).links["/"]


@pytest.mark.parametrize(
    "text",
    [
        "\ufeffsep=;\r\nfrom;to;share\r\n/;/a;0,25\r\n/;/b;0,75\r\n",
        "sep=|\n/|/a|0.25\n/|/b|.75\n",
        '"sep=,"\n/,/a,"0,25"\n/,/b,"0,750"\n',
        "/;/a;0,25\n/;/b;0,75\n",
        "/\t/a\t25 %\n/\t/b\t75,0%\n",
        "Links, by share\nExported;today\n\nSource;Target;Share\n/;/a;0,25\n/;/b;0,75\n;;\n",
        "/,/a,0.25\nto,from,share\n/b,/,0.75\n",
    ],
)
def test_a_site_file_as_a_spreadsheet_saves_it(tmp_path, text):
    assert shares(tmp_path, text.encode()) == {"/a": 0.25, "/b": 0.75}


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b'/,/a,"1,234"', "line 1: the share '1,234' is ambiguous"),
        (b"sep=,\n/,/a,N/A", "line 2: the share 'N/A' is not a number"),
        (b"/,/a,nan", "the share 'nan' is not a number"),
        (b"/,/a,0,25", "and has '/,/a,0,25'"),
        (b"from,to\n", "it has no links"),
        ("/,/a".encode("utf-16"), "save it as CSV UTF-8"),
    ],
)
def test_a_refusal_names_the_line_and_the_value(tmp_path, content, cause):
    with pytest.raises(FootfallError, match=cause):
        shares(tmp_path, content)
