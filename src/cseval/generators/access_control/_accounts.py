"""Account names for synthetic directories and logs."""

ACCOUNTS = (
    *("adam", "alex", "amy", "anna", "ben", "bob", "carl", "chen", "dan", "ed", "eric", "eva"),
    *("frank", "grace", "ian", "jack", "jane", "kim", "lee", "lin", "mary", "nick", "paul", "ray"),
    *("rose", "sam", "ted", "tom", "wang", "wu"),
)
