import traceback

import pytest

from service.redis.address import parse


@pytest.mark.parametrize(
    ("url", "seeds", "name", "options"),
    [
        ("redis://db", [("db", 6379)], "", {}),
        ("redis://u:p%40@db:1/2", [("db", 1)], "", {"username": "u", "password": "p@", "db": 2}),
        ("redis+cluster://:a,b@a,[::1]:2", [("a", 6379), ("::1", 2)], "", {"password": "a,b"}),
        ("redis+sentinel://a,b:2/main/3", [("a", 26379), ("b", 2)], "main", {"db": 3}),
    ],
)
def test_urls_are_read(url, seeds, name, options):
    address = parse(url)
    assert (address.seeds, address.primary_name, address.options) == (seeds, name, options)


@pytest.mark.parametrize(
    ("url", "cure"),
    [
        ("hunter2@db:6379", "must start with"),
        ("http://:hunter2@db", "must start with"),
        ("redis://:hunter2", "percent-encode"),
        ("redis://:hunter2/x@db", "percent-encode"),
        ("redis://:hunter2#x@db", "percent-encode"),
        ("redis://:hunter2?x@db", "percent-encode"),
        ("redis://:hunter2@db/zero", "malformed"),
        ("redis://:hunter2@", "malformed"),
        ("redis+cluster://:hunter2@a,,b", "malformed"),
        ("redis://:hunter2@a,b", "several hosts"),
        ("redis://db?hunter2=1", "allows db, password, username"),
        ("redis://:hunter2@db?ssl_cert_reqs=required", "unknown option"),
        ("redis://:hunter2@db?connection_class=x", "unknown option"),
        ("rediss://db?ssl_ca_certs=/hunter2", "names no file"),
        ("rediss://db?ssl_cert_reqs=hunter2", "required, optional or none"),
        ("redis+sentinel://:hunter2@a", "must name its primary"),
        ("redis+cluster://:hunter2@a/1", "only database 0"),
    ],
)
def test_a_bad_url_gets_a_cure_and_keeps_its_secret(url, cure):
    with pytest.raises(ValueError, match=cure) as refusal:
        parse(url)
    assert "hunter2" not in "".join(traceback.format_exception(refusal.value))
