from ast import literal_eval

import yara_x

from tests.support.generated_questions import (
    extract_code_blocks,
    generate_instances,
    select_letters,
)


def test_targets_match_reference_solver():
    questions = generate_instances("yara-match")
    # One compilation for all the rules is much quicker than one for each.
    sources = dict.fromkeys("\n".join(extract_code_blocks(question)[0]) for question in questions)
    namespaces = {source: f"n{number}" for number, source in enumerate(sources)}
    compiler = yara_x.Compiler()
    for source, namespace in namespaces.items():
        compiler.new_namespace(namespace)
        compiler.add_source(source)
    scanner = yara_x.Scanner(compiler.build())
    matched_namespaces = {
        option: {rule.namespace for rule in scanner.scan(literal_eval(option[1:-1])).matching_rules}
        for option in {option for question in questions for option in question.options}
    }
    for question in questions:
        namespace = namespaces["\n".join(extract_code_blocks(question)[0])]
        assert (
            select_letters(question, lambda option: namespace in matched_namespaces[option])
            == question.answer
        )
