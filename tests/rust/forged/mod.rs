//! A short, seeded run of what `fuzz/` does at length.

mod exercise;

use knnrs::Run;
use proptest::prelude::*;
use proptest::sample::{Index as Place, select};

use crate::cases::cases;
use crate::{bytes_of, changed_index, config};

proptest! {
    #![proptest_config(config(1500))]

    #[test]
    fn a_file_with_forged_bytes_is_refused_or_harmless(
        case in cases(),
        places in prop::collection::vec(any::<Place>(), 1..6),
        byte in select(vec![0, 1, b'8', 0x7F, 0xFF]),
    ) {
        let run = Run::new(1);
        let mut file = bytes_of(&changed_index(&case, 7, &run)?, &run);
        for place in places {
            // The upper two bytes of a word make a float NaN, or an integer huge.
            let at = place.index(file.len() / 4) * 4;
            file[at + 2..at + 4].fill(byte);
        }
        exercise::load_and_use(file);
    }
}
