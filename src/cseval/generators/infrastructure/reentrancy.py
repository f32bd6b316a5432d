"""What re-entrant calls leave in a toy vault: stale reads, partial locks and reverts."""

from random import Random
from typing import NamedTuple

from cseval.core.question import Difficulty
from cseval.generators.bilingual_text import format_code_block, join_clauses, join_sentences
from cseval.generators.types import (
    BilingualText,
    Extraction,
    GeneratedQuestion,
    Generator,
    ResampleError,
)

_SENDER_CREDIT = "credit[msg.sender]"
# Each kind of function: its parameter, its check, its effect and its payment.
_BODIES = {
    "all": ("", f"uint c = {_SENDER_CREDIT}; require(c > 0);", f"{_SENDER_CREDIT} = 0;", "pay(c);"),
    "checked": ("uint n", f"require({_SENDER_CREDIT} >= n);", f"{_SENDER_CREDIT} -= n;", "pay(n);"),
    "cached": (
        "uint n",
        f"uint c = {_SENDER_CREDIT}; require(c >= n);",
        f"{_SENDER_CREDIT} = c - n;",
        "pay(n);",
    ),
    "move": ("uint n", "", f"{_SENDER_CREDIT} -= n;", "saved[msg.sender] += n;"),
}
# How many paying functions, and the length of each transaction's chain of calls.
_SIZES = {"easy": (1, [2]), "medium": (2, [3, 2]), "hard": (3, [4, 4, 3])}

_UNDERFLOW = BilingualText(
    "on underflow, undoing its nested calls too", "因下溢而回滚，其嵌套调用一并撤销"
)


class Function(NamedTuple):
    name: str
    kind: str
    locked: bool
    pays_first: bool

    def format_source(self) -> str:
        parameter, check, effect, payment = _BODIES[self.kind]
        steps = (check, payment, effect) if self.pays_first else (check, effect, payment)
        head = f"function {self.name}({parameter}) external{' lock' * self.locked}"
        return f" {head} {{ {' '.join(filter(None, steps))} }}"


class Call(NamedTuple):
    function: Function
    amount: int

    def __str__(self) -> str:
        return f"{self.function.name}({'' if self.function.kind == 'all' else self.amount})"


class State(NamedTuple):
    balance: int
    credit: int
    saved: int


def _execute_calls(chain: list[Call], state: State, busy: bool, log: list[BilingualText]) -> State:
    """The state after a call and those nested in it. A revert returns the state as it was."""
    if not chain:
        return state
    call = chain[0]
    kind = call.function.kind
    amount = state.credit if kind == "all" else call.amount

    def revert_call(english: str, chinese: str) -> State:
        log.append(BilingualText(f"{call} reverts {english}", f"{call} {chinese}"))
        return state

    if busy and call.function.locked:
        return revert_call("on the lock", "因重入锁而回滚")
    if not 0 < amount <= state.credit:
        return revert_call("for lack of credit", "因额度不足而回滚")
    if kind == "move":
        log.append(
            BilingualText(f"{call} moves {amount} to saved", f"{call} 将 {amount} 转入 saved")
        )
        return State(state.balance, state.credit - amount, state.saved + amount)
    if amount > state.balance:
        return revert_call("as the vault cannot pay", "因合约余额不足而回滚")
    credit_during_call = state.credit - (0 if call.function.pays_first else amount)
    log.append(
        BilingualText(
            f"{call} pays {amount} with credit at {credit_during_call}",
            f"{call} 支付 {amount}，此时额度 {credit_during_call}",
        )
    )
    paid = State(state.balance - amount, credit_during_call, state.saved)
    nested_state = _execute_calls(chain[1:], paid, busy or call.function.locked, log)
    if not call.function.pays_first:
        return nested_state
    # Only `-=` reads the credit again. The others overwrite whatever the nested calls did to it.
    credit = (nested_state.credit if kind == "checked" else state.credit) - amount
    if credit < 0:
        return revert_call(*_UNDERFLOW)
    log.append(
        BilingualText(f"{call} then sets credit to {credit}", f"{call} 随后将额度写为 {credit}")
    )
    return nested_state._replace(credit=credit)


def _generate_question(rng: Random, difficulty: Difficulty) -> GeneratedQuestion:
    count, lengths = _SIZES[difficulty]
    names = rng.sample(["withdraw", "redeem", "claim", "refund", "release"], count)
    kinds = rng.sample(["all", "checked", "cached"], count)
    payers = [
        Function(name, kind, rng.random() < 0.3, rng.random() < 0.75)
        for name, kind in zip(names, kinds, strict=True)
    ]
    functions = [*payers, Function("save", "move", rng.random() < 0.25, False)]
    credit = rng.randrange(20, 90)
    start = state = State(credit + rng.randrange(20, 300), credit, 0)

    chains, notes = [], []
    for number, length in enumerate(lengths, 1):
        if state.credit < 4:
            raise ResampleError
        # A function that pays nothing gets no callback, so it can only end a chain.
        selected = [*rng.choices(payers, k=length - 1), rng.choice([*functions, functions[-1]])]
        chain = [Call(function, rng.randint(2, state.credit * 2 // 3)) for function in selected]
        log: list[BilingualText] = []
        state = _execute_calls(chain, state, False, log)
        chains.append(f"{number}. " + " > ".join(map(str, chain)))
        steps = join_clauses(log)
        notes.append(
            BilingualText(f"Transaction {number}: {steps.en}.", f"交易 {number}：{steps.zh}。")
        )
    explanation = join_sentences(notes)
    gain = (start.balance - state.balance) + state.credit + state.saved - start.credit
    if state == start or (difficulty != "easy" and not gain):
        raise ResampleError
    # Most hard questions also have a late revert, which takes back payments already made.
    if difficulty == "hard" and _UNDERFLOW.en not in explanation.en and rng.random() < 0.85:
        raise ResampleError

    guard = [" bool busy;", " modifier lock() { require(!busy); busy = true; _; busy = false; }"]
    code = format_code_block(
        [
            "contract Vault {",
            " mapping(address => uint) credit;",
            " mapping(address => uint) saved;",
            *guard * any(function.locked for function in functions),
            ' function pay(uint n) private { (bool ok,) = msg.sender.call{value: n}(""); '
            "require(ok); }",
            *(function.format_source() for function in functions),
            "}",
        ]
    )
    calls = format_code_block(chains)
    return GeneratedQuestion(
        BilingualText(
            f"An auditor tests this Solidity 0.8 contract for reentrancy.{code}"
            f"It holds {start.balance} wei; test contract T has credit {credit} and saved 0. "
            f"T runs each line as one transaction, with ample gas.{calls}"
            "`f > g` means that when f pays T, T's receive() calls g in try/catch. "
            "receive() does nothing when a line's last call pays. "
            "Give the vault's final balance in wei, and T's credit and saved.",
            f"审计员对以下 Solidity 0.8 合约做重入测试。{code}"
            f"合约有 {start.balance} wei；测试合约 T 的 credit 为 {credit}，saved 为 0。"
            f"T 依次执行下列交易，每行一笔，gas 充足。{calls}"
            "`f > g` 表示 f 向 T 付款时，T 的 receive() 在 try/catch 中调用 g；"
            "每行最后一个调用付款时，receive() 不做任何操作。"
            "求 Vault 的最终余额（wei）及 T 的 credit 和 saved。",
        ),
        Extraction({name: str(value) for name, value in state._asdict().items()}),
        explanation,
    )


REENTRANCY = Generator(
    name="vault-reentrancy",
    version=1,
    subcategory="smart-contracts",
    level="ability",
    skill="code-analysis",
    scenario="vulnerability-analysis",
    topic="Reentrancy",
    source="Solidity documentation: Security Considerations; Checked or Unchecked Arithmetic",
    generate_question=_generate_question,
)
