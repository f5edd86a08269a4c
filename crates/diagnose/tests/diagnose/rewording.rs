//! An error in a wording that no pattern has.

use inspan_diagnose::Confidence;

use crate::{KEY_ERROR, diagnose, ids, steps};

const REWORDED: &str = "frobd: error: RDMA needs more locked memory\n";

#[test]
fn keywords_lead_to_an_entry_with_less_confidence_and_the_errors_own_words() {
    let findings = diagnose(REWORDED);
    assert_eq!((ids(&findings), findings[0].confidence), (vec!["rdma-memlock"], Confidence::Medium));
    assert_eq!(findings[0].details, [format!("It says: {}", REWORDED.trim_end())]);
}

#[test]
fn keywords_make_no_failure_of_a_line_that_is_none() {
    assert_eq!(diagnose(REWORDED.to_string() + &steps(0..30)), []);
}

#[test]
fn a_guess_at_a_complaint_does_not_outrank_the_exception_after_it() {
    assert_eq!(diagnose([REWORDED, KEY_ERROR].concat())[0].id, "python-exception");
}

#[test]
fn pythons_own_word_for_a_wrong_type_is_no_missing_feature() {
    for words in ["unsupported operand type(s) for +: 'int' and 'str'", "'>' not supported between instances of 'a'"] {
        assert_eq!(ids(&diagnose(format!("TypeError: {words}"))), ["bare-exception"]);
    }
}

#[test]
fn a_notice_that_the_submission_followed_is_no_failure() {
    assert_eq!(diagnose("sbatch: error: No account specified, defaulting to: lab\nSubmitted batch job 41\n"), []);
}

#[test]
fn an_excerpt_needs_no_word_of_complaint() {
    let message = "RDMA wants a higher limit on locked memory\n";
    assert_eq!(ids(&diagnose(message)), ["rdma-memlock"]);
    assert_eq!(diagnose("tuning\n".repeat(12) + message), []);
    assert_eq!(diagnose(format!("Warning: {message}")), []);
    assert_eq!(diagnose("RDMA has 64 MB of locked memory\n"), []);
}
