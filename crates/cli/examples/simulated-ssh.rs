//! The tests' stand-in for `ssh`, as a program of its own.

fn main() {
    inspan_test_support::simulated_ssh::main();
}
