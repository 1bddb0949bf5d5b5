//! The gate refuses what SQLite would let pass and HANA would not.

use crate::support::{code, connect, query, server};

const TABLES: &str = r#"
    CREATE SCHEMA S;
    CREATE TABLE S.T (A INTEGER PRIMARY KEY, "b" NVARCHAR(3), D DECIMAL(4, 2), W DATE, L NCLOB, F BOOLEAN);
    INSERT INTO S.T (A, "b") VALUES (1, 'x');
    INSERT INTO S.T (A, "b") VALUES (2147483647, 'y');
    CREATE VIEW S.V AS SELECT A FROM S.T"#;

#[track_caller]
fn check(cases: &[(i32, &str)]) {
    let server = server(TABLES);
    let connection = connect(&server);
    let given = |sql| connection.statement(sql).err().and_then(|error| Some(error.server_error()?.code()));
    let wrong: Vec<_> =
        cases.iter().map(|(code, sql)| (*code, given(*sql), sql)).filter(|it| Some(it.0) != it.1).collect();
    assert!(wrong.is_empty(), "wanted, given, statement: {wrong:#?}");
    assert_eq!(query(&connection, "SELECT COUNT(*) FROM S.T"), "2");
}

#[test]
fn foreign_syntax_is_refused() {
    check(&[
        (257, r#"SELECT A FROM S.T WHERE (A, "b") > (1, 'x')"#),
        (257, r#"SELECT A FROM S.T WHERE (A, "b") <= (1, 'x')"#),
        (257, "SELECT 1"),
        (257, "SELECT A > 1 FROM S.T"),
        (257, "SELECT A FROM S.T WHERE F"),
        (257, "SELECT A FROM S.T WHERE A == 1"),
        (257, "SELECT A % 2 FROM S.T"),
        (257, "SELECT `A` FROM S.T"),
        (257, "SELECT A FROM S.T LIMIT 1, 1"),
        (257, "SELECT A FROM S.T OFFSET 1"),
        (257, "SELECT A AS ORDER FROM S.T"),
        (257, "SELECT * FROM (SELECT A FROM S.T;)"),
        (257, "SELECT * FROM (WITH X AS (SELECT A FROM S.T) SELECT A FROM X)"),
        (257, "SELECT 'open FROM S.T"),
        (257, "SELECT A FROM S.T; DELETE FROM S.T"),
        (257, "INSERT INTO S.T (A) VALUES (3), (4)"),
        (257, "PRAGMA journal_mode"),
        (257, ""),
        (328, "SELECT TYPEOF(A) FROM S.T"),
        (316, "SELECT UPPER('a', 'b') FROM S.T"),
    ]);
}

#[test]
fn names_must_match_exactly() {
    check(&[
        (260, r#"SELECT "missing" FROM S.T"#),
        (260, r#"SELECT "a" FROM S.T"#),
        (260, "SELECT b FROM S.T"),
        (260, "SELECT A AS X FROM S.T WHERE X = 1"),
        (260, "SELECT T.A FROM S.T U"),
        (260, r#"SELECT "$rowid$" FROM S.V"#),
        (259, r#"SELECT A FROM S."t""#),
        (259, "SELECT A FROM T"),
        (362, r#"SELECT A FROM "s".T"#),
        (268, "SELECT A FROM S.T, S.V"),
        (268, "SELECT * FROM (SELECT A, A FROM S.T)"),
        (288, "CREATE TABLE S.V (A INTEGER)"),
        (308, "ALTER TABLE S.T ADD (A INTEGER)"),
        (386, "CREATE SCHEMA S"),
        (417, "DROP SCHEMA S"),
    ]);
}

#[test]
fn lobs_are_not_compared_sorted_or_grouped() {
    check(&[
        (266, "SELECT A FROM S.T WHERE L = 'x'"),
        (266, "SELECT A FROM S.T WHERE L IN ('x')"),
        (264, "SELECT A FROM S.T ORDER BY L"),
        (264, "SELECT L FROM S.T ORDER BY 1"),
        (264, "SELECT DISTINCT L FROM S.T"),
        (264, "SELECT COUNT(*) FROM S.T GROUP BY L"),
        (264, "SELECT MAX(L) FROM S.T"),
        (264, "SELECT ROW_NUMBER() OVER (ORDER BY L) FROM S.T"),
        (264, "SELECT L FROM S.T UNION SELECT L FROM S.T"),
        (264, "CREATE TABLE S.K (L BLOB PRIMARY KEY)"),
    ]);
}

#[test]
fn aggregates_and_subqueries_follow_the_standard() {
    check(&[
        (260, "SELECT A, COUNT(*) FROM S.T"),
        (260, "SELECT * FROM S.T GROUP BY A"),
        (260, "SELECT D FROM S.T GROUP BY D ORDER BY A"),
        (275, "SELECT A FROM S.T WHERE COUNT(*) > 1"),
        (305, "SELECT (SELECT A FROM S.T) FROM DUMMY"),
        (269, "SELECT A FROM S.T WHERE A IN (SELECT A, D FROM S.T)"),
    ]);
}

#[test]
fn values_must_suit_their_types() {
    check(&[
        (266, "SELECT A FROM S.T WHERE W = 1"),
        (339, "SELECT A FROM S.T WHERE A = 'x'"),
        (339, r#"SELECT TO_INTEGER("b") FROM S.T"#),
        (304, "SELECT A / 0 FROM S.T"),
        (314, "SELECT A + 1 FROM S.T"),
        (314, "SELECT SUM(A) FROM S.T"),
        (314, "UPDATE S.T SET D = 100"),
        (274, r#"UPDATE S.T SET "b" = 'ab😀'"#),
        (303, "UPDATE S.T SET W = '2023-02-29'"),
        (303, "UPDATE S.T SET W = '1582-10-10'"),
        (287, "INSERT INTO S.T (D) VALUES (1)"),
        (301, "INSERT INTO S.T (A) VALUES (1)"),
        (270, "INSERT INTO S.T VALUES (3)"),
        (7, "SELECT A FROM S.T WHERE A = ?"),
    ]);
}

#[test]
fn a_denied_table_is_reached_only_through_a_view() {
    let server = server(TABLES);
    let connection = connect(&server);
    server.deny("S", "T");
    server.deny("SYS", "M_TABLES");
    for sql in ["SELECT A FROM S.T", "DELETE FROM S.T", "DROP TABLE S.T", "SELECT * FROM M_TABLES"] {
        assert_eq!(code(connection.statement(sql)), 258, "{sql}");
    }
    assert_eq!(query(&connection, "SELECT COUNT(*) FROM S.V"), "2");
    server.allow("S", "T");
    assert_eq!(query(&connection, "SELECT COUNT(*) FROM S.T"), "2");
}

#[test]
fn a_view_is_invalid_once_its_table_is_gone() {
    let server = server(&format!("{TABLES}; DROP TABLE S.T"));
    assert_eq!(code(connect(&server).query("SELECT * FROM S.V")), 391);
}
