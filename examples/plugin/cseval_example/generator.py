"""A generator of questions with a computed target."""

from random import Random

from cseval.generators.types import BilingualText, ExactValue, GeneratedQuestion, Generator


def generate_question(rng: Random, difficulty: str) -> GeneratedQuestion:
    size = rng.randrange(100, 9000)
    if difficulty == "hard":
        # A plaintext that fills its last block gains a whole block of padding.
        size -= size % 16
    return GeneratedQuestion(
        question=BilingualText(
            f"A {size}-byte file is encrypted with AES-CBC and PKCS#7. How long is the ciphertext, "
            "in bytes, without the IV?",
            f"用 AES-CBC 和 PKCS#7 加密一个 {size} 字节的文件，密文（不含 IV）有多少字节？",
        ),
        answer=ExactValue(size // 16 * 16 + 16),
        explanation=BilingualText("Padding adds 1 to 16 bytes.", "填充总是增加 1 至 16 字节。"),
    )


GENERATOR = Generator(
    name="padded-length",
    version=1,
    subcategory="data-encryption",
    level="ability",
    skill="scientific-computing",
    topic="Block padding",
    source="RFC 5652, section 6.3",
    generate_question=generate_question,
)
