//! Bugs that tests can switch on in the runtime, to show that a soak would catch them.

use std::cell::Cell;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Bug {
    /// A panic leaves those who posted goals waiting for ever.
    ForgetsCallers,
    /// An outcome is told although it could not be stored.
    TellsEarly,
    /// A posted goal starts before the journal has had its say.
    IgnoresKeys,
    /// A write is acknowledged before it is stored.
    AcknowledgesEarly,
    /// An inbox takes any number of requests.
    BottomlessInbox,
    /// An agent never comes out of its pause after a panic.
    NeverRestarts,
    /// An action that got no answer is taken for one that was never begun.
    ForgetsDoubt,
}

thread_local! {
    static PLANTED: Cell<Option<Bug>> = const { Cell::new(None) };
}

impl Bug {
    /// Plants it on this thread, which is the only one that a repeatable runtime has.
    pub fn plant(self) {
        PLANTED.set(Some(self));
    }

    pub fn is_planted(self) -> bool {
        PLANTED.get() == Some(self)
    }
}
