//! The models that Skilldeck chooses itself, each held at one commit with its files' checksums.

use super::embed::{ENGLISH, MULTILINGUAL};
use crate::config::DEFAULT_EMBEDDED_MODEL;

pub struct Pin {
    pub id: &'static str,
    pub commit: &'static str,
    /// The size and SHA-256 of each of [`super::hub::FILES`].
    pub files: [(u64, &'static str); 3],
}

const SMOLLM2_TOKENIZER: (u64, &str) = (2_104_556, "9ca9acddb6525a194ec8ac7a87f24fbba7232a9a15ffa1af0c1224fcd888e47c");

pub const PINS: &[Pin] = &[
    Pin {
        id: ENGLISH,
        commit: "1110a243fdf4706b3f48f1d95db1a4f5529b4d41",
        files: [
            (612, "953f9c0d463486b10a6871cc2fd59f223b2c70184f49815e7efbcab5d8908b41"),
            (466_247, "be50c3628f2bf5bb5e3a7f17b1f74611b2561a3a27eeab05e5aa30f411572037"),
            (90_868_376, "53aa51172d142c89d9012cce15ae4d6cc0ca6895895114379cacb4fab128d9db"),
        ],
    },
    Pin {
        id: MULTILINGUAL,
        commit: "e8f8c211226b894fcb81acc59f3b34ba3efd5f42",
        files: [
            (645, "6300193cb75e01cf80c96decef7187dfb33094d97cc1490b7ead6ff134476e4e"),
            (9_081_518, "2c3387be76557bd40970cec13153b3bbf80407865484b209e655e5e4729076b8"),
            (470_641_600, "eaa086f0ffee582aeb45b36e34cdd1fe2d6de2bef61f8a559a1bbc9bd955917b"),
        ],
    },
    Pin {
        id: DEFAULT_EMBEDDED_MODEL,
        commit: "31b70e2e869a7173562077fd711b654946d38674",
        files: [
            (908, "994f50b16abb4ae00880baefe03c10260b5bd608d2bf586f7056ca05a534feea"),
            SMOLLM2_TOKENIZER,
            (3_422_777_952, "f55217be716b6a997b97b9d8d7eb6fad02e00858f5010ec24f64603c3a98a0e8"),
        ],
    },
    Pin {
        id: "HuggingFaceTB/SmolLM2-135M-Instruct",
        commit: "12fd25f77366fa6b3b4b768ec3050bf629380bac",
        files: [
            (861, "8eb740e8bbe4cff95ea7b4588d17a2432deb16e8075bc5828ff7ba9be94d982a"),
            SMOLLM2_TOKENIZER,
            (269_060_552, "5af571cbf074e6d21a03528d2330792e532ca608f24ac70a143f6b369968ab8c"),
        ],
    },
];
