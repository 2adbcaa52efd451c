import pytest

from trueloop.core.secrets import is_word, keys_typed_in, secrets_in, secrets_in_file, secrets_in_settings, secrets_on

KEY = "made-up-7f3a9c1e5b"


@pytest.mark.parametrize(
    "name", ["OPENAI_API_KEY", "DB_PASS", "MYSQL_PWD", "GITHUB_PAT", "PGPASSWORD", "npm_config__auth", "SMTP_PW"]
)
def test_a_secret_is_known_by_its_name(name):
    assert secrets_in({name: KEY}) == [KEY]


@pytest.mark.parametrize(
    ("value", "secret"),
    [
        (f"postgres://shop:{KEY}@db/shop", KEY),
        (f"https://example.com/v1?api_key={KEY}&x=1", KEY),
        (f"postgres://shop:p@{KEY}@db/shop", f"p@{KEY}"),
        (f"https://{KEY}@errors.example.com/1", KEY),
        (f"jdbc:postgresql://db/shop?user=shop&password={KEY}", KEY),
        (f"AccountName=shop;AccountKey={KEY}==;EndpointSuffix=example.com", f"{KEY}=="),
        ("host=db user=shop password=sunshine42", "sunshine42"),
        (f"-Xmx1g -Dshop.token={KEY}", KEY),
        (f"Authorization=Bearer {KEY}", KEY),
        (f'{{"region": "north", "api_key": "{KEY}"}}', KEY),
        ("ghp_" + "a1b2c3" * 6, "ghp_" + "a1b2c3" * 6),
    ],
)
def test_a_secret_is_known_by_its_shape_under_any_name(value, secret):
    assert secrets_in({"SOMETHING": value}) == [secret]


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("POSTGRES_PASSWORD", "postgres"),
        ("PWD", "/home/shop"),
        ("PATH", "/usr/bin:/bin"),
        ("GOOGLE_APPLICATION_CREDENTIALS", "/home/shop/login.json"),
        ("AUTH_URL", "https://login.example.com"),
        ("GIT_AUTHOR_NAME", "Some Name"),
        ("MAX_TOKENS", "100000000"),
        ("DB_PASSWORD", "${POSTGRES_PASSWORD}"),
        ("TOKEN_ENCODING", "cl100k_base"),
        ("SORT_KEY", "created_at"),
        ("TLS_KEY", "certs/server.key"),
        ("CI_COMMIT_MESSAGE", "auth: implement the login"),
        ("COMPASS_POINT", "northwest"),
        ("DATABASE_URL", "postgres://shop:${DB_PASSWORD}@db/shop"),
    ],
)
def test_a_setting_is_no_secret(name, value):
    assert secrets_in({name: value}) == []


def test_a_dotenv_is_read_as_its_loaders_read_it():
    text = f"\ufeff# keys\r\nexport A_KEY='{KEY}'\r\nDB_PASS = sunshine # weak\r\nCOLOUR=turquoise\r\n"
    assert secrets_in_file("app/.env.local", text.encode()) == [KEY, "sunshine"]


@pytest.mark.parametrize(
    "line",
    [
        f'API_KEY = "{KEY}"',
        f'token: str = "{KEY}"',
        f'{{"apiKey": "{KEY}"}}',
        f"  secret: {KEY}",
        f'SECRET = b"{KEY}"',
        f'os.getenv("API_KEY", "{KEY}")',
        f'url = "https://example.com/v1?key={KEY}"',
        f'curl -H "Authorization: Bearer {KEY}"',
        f"deploy --api-key {KEY}",
        f"deploy --quiet API_KEY={KEY}",
        f"<apiKey>{KEY}</apiKey>",
    ],
)
def test_a_key_typed_into_code_is_found(line):
    assert keys_typed_in(line) == [KEY]


@pytest.mark.parametrize(
    "line", ['cache_key = "user_profile_v2"', "token = get_token_from_v2_cache()", 'key = "getUserProfileName"']
)
def test_a_name_in_code_is_no_key(line):
    assert keys_typed_in(line) == []


def test_a_file_may_be_nothing_but_a_key():
    content = f"{KEY}\r\n".encode()
    assert secrets_in_file("token.txt", content) == secrets_in_settings("payments", content) == [KEY]
    assert secrets_in_file("revision.txt", content) == secrets_in_settings("token.txt", b"nothing_yet\n") == []


def test_a_column_of_ids_is_no_set_of_keys():
    rows = "".join(f'{{"key": "a1b2c3{number:08}"}}\n' for number in range(200))
    assert keys_typed_in(f"{rows}token: {KEY}.x1") == [f"{KEY}.x1"]


def test_a_weak_password_is_given_away_only_where_it_is_used_as_one():
    assert is_word("analytics") and not is_word(KEY)
    assert secrets_on("import analytics", ["analytics"]) == []
    assert secrets_on("connect(password='analytics')", ["analytics"]) == ["analytics"]
    assert secrets_on(f"# {KEY}", [KEY]) == [KEY]
