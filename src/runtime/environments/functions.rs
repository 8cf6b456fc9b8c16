//! Rust functions as actions, with typed arguments.

use std::error::Error;
use std::marker::PhantomData;

use super::{ActionFuture, Environment};
use crate::agent::Failure;
use crate::term::{Literal, Term, symbol};

/// A type that an action can take as an argument.
pub trait FromTerm: Sized {
    /// The value, or `None` if the term is not one of these.
    fn from_term(term: &Term) -> Option<Self>;
}

impl FromTerm for Term {
    fn from_term(term: &Term) -> Option<Self> {
        Some(term.clone())
    }
}

impl FromTerm for f64 {
    fn from_term(term: &Term) -> Option<Self> {
        term.as_number()
    }
}

/// A string or an atom.
impl FromTerm for String {
    fn from_term(term: &Term) -> Option<Self> {
        term.as_str().map(str::to_owned)
    }
}

impl FromTerm for bool {
    fn from_term(term: &Term) -> Option<Self> {
        term.as_atom()?.parse().ok()
    }
}

impl<T: FromTerm> FromTerm for Vec<T> {
    fn from_term(term: &Term) -> Option<Self> {
        term.is_list().then(|| term.items().map(T::from_term).collect())?
    }
}

macro_rules! whole_numbers {
    ($($integer:ty),*) => {$(
        impl FromTerm for $integer {
            fn from_term(term: &Term) -> Option<Self> {
                term.as_number().filter(|&number| number as Self as f64 == number).map(|number| number as Self)
            }
        }

        impl ActionResult for $integer {
            const HAS_VALUE: bool = true;

            fn into_value(self) -> Result<Option<Term>, Failure> {
                (self as f64).into_value()
            }
        }
    )*};
}
whole_numbers!(i32, i64, u32, u64, usize);

/// What an action can return: `()`, a `bool` for success, a value, or a `Result` of one of these.
///
/// A value is unified with one more argument: `|item: String| 2.5` is the action `price(Item, P)`.
pub trait ActionResult {
    /// Whether the action has that last argument.
    const HAS_VALUE: bool;

    /// The value, if there is one, or why the action failed.
    fn into_value(self) -> Result<Option<Term>, Failure>;
}

impl ActionResult for () {
    const HAS_VALUE: bool = false;

    fn into_value(self) -> Result<Option<Term>, Failure> {
        Ok(None)
    }
}

impl ActionResult for bool {
    const HAS_VALUE: bool = false;

    fn into_value(self) -> Result<Option<Term>, Failure> {
        if self { Ok(None) } else { Err(Failure::new("the action failed")) }
    }
}

impl<T: ActionResult, E: Into<Box<dyn Error>>> ActionResult for Result<T, E> {
    const HAS_VALUE: bool = T::HAS_VALUE;

    fn into_value(self) -> Result<Option<Term>, Failure> {
        self.map_err(|error| failure_from(error.into()))?.into_value()
    }
}

/// An action's own error as a failure. It is in doubt if a time-out, a broken connection or a task
/// that panicked is among its causes.
fn failure_from(error: Box<dyn Error>) -> Failure {
    let leaves_doubt = |cause: &(dyn Error + 'static)| {
        use std::io::ErrorKind::*;
        cause.is::<tokio::time::error::Elapsed>()
            || cause.is::<tokio::task::JoinError>()
            || cause.downcast_ref::<std::io::Error>().is_some_and(|error| {
                matches!(
                    error.kind(),
                    TimedOut
                        | WouldBlock
                        | ConnectionReset
                        | ConnectionAborted
                        | BrokenPipe
                        | UnexpectedEof
                )
            })
    };
    match error.downcast() {
        Ok(own) => *own,
        Err(other) if std::iter::successors(Some(&*other), |&it| it.source()).any(leaves_doubt) => {
            Failure::in_doubt(other.to_string())
        }
        Err(other) => Failure::new(other.to_string()),
    }
}

macro_rules! values {
    ($($value:ty),*) => {$(
        impl ActionResult for $value {
            const HAS_VALUE: bool = true;

            fn into_value(self) -> Result<Option<Term>, Failure> {
                Ok(Some(self.into()))
            }
        }
    )*};
}
values!(Term, f64, String);

impl<T: Into<Term>> ActionResult for Vec<T> {
    const HAS_VALUE: bool = true;

    fn into_value(self) -> Result<Option<Term>, Failure> {
        Term::list(self.into_iter().map(Into::into)).into_value()
    }
}

/// A function of up to six arguments, each of them [`FromTerm`].
pub trait Handler<Arguments>: Send + Sync + 'static {
    /// What it returns.
    type Output;
    /// How many arguments it takes.
    const ARITY: usize;

    /// Calls it, or says which argument has the wrong type.
    fn call(&self, arguments: &[Term]) -> Result<Self::Output, Failure>;
}

fn argument<T: FromTerm>(arguments: &[Term], index: usize) -> Result<T, Failure> {
    T::from_term(&arguments[index]).ok_or_else(|| {
        let expected =
            std::any::type_name::<T>().replace("alloc::string::", "").replace("alloc::vec::", "");
        let message =
            format!("argument {} is `{}`, not a {expected}", index + 1, arguments[index].brief());
        Failure::named(symbol!("wrong_arguments"), message)
    })
}

macro_rules! handlers {
    ($($arity:literal: ($($type:ident $index:literal),*);)*) => {$(
        impl<Function, Output, $($type: FromTerm),*> Handler<($($type,)*)> for Function
        where
            Function: Fn($($type),*) -> Output + Send + Sync + 'static,
        {
            type Output = Output;
            const ARITY: usize = $arity;

            fn call(&self, _arguments: &[Term]) -> Result<Output, Failure> {
                Ok(self($(argument::<$type>(_arguments, $index)?),*))
            }
        }
    )*};
}
handlers! {
    0: ();
    1: (A 0);
    2: (A 0, B 1);
    3: (A 0, B 1, C 2);
    4: (A 0, B 1, C 2, D 3);
    5: (A 0, B 1, C 2, D 3, E 4);
    6: (A 0, B 1, C 2, D 3, E 4, F 5);
}

/// An environment with one action. `start` makes a future of what the handler returns.
pub struct OneAction<H, Arguments, Start> {
    name: String,
    handler: H,
    start: Start,
    arguments: PhantomData<fn(Arguments)>,
}

impl<H, Arguments, Start> OneAction<H, Arguments, Start> {
    pub fn new(name: &str, handler: H, start: Start) -> Self {
        Self { name: name.into(), handler, start, arguments: PhantomData }
    }
}

impl<H, Arguments: 'static, Start, Running> Environment for OneAction<H, Arguments, Start>
where
    H: Handler<Arguments>,
    Start: Fn(H::Output) -> Running + Send + Sync + 'static,
    Running: Future<Output: ActionResult> + Send + 'static,
{
    fn offers(&self, name: &str, arity: usize) -> bool {
        name == self.name && arity == H::ARITY + usize::from(Running::Output::HAS_VALUE)
    }

    fn act(&self, _: &str, action: Term) -> ActionFuture {
        let running = self.handler.call(action.arguments()).map(&self.start);
        Box::pin(async move {
            let value = running?.await.into_value()?;
            let (Some(value), Some(literal)) = (value, action.to_literal()) else {
                return Ok(action);
            };
            let arguments = literal.arguments[..H::ARITY].iter().cloned().chain([value]).collect();
            Ok(Literal { arguments, ..literal }.into())
        })
    }
}
