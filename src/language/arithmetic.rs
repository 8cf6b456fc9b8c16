//! Operators, relations, and the functions whose value depends on their arguments alone.

use std::cmp::Ordering;
use std::ops::RangeInclusive;

use crate::term::{Literal, Structure, Symbol, Term, deep, symbol};

#[derive(Clone, Copy, Debug)]
pub enum Operator {
    Add,
    Subtract,
    Multiply,
    Divide,
    Div,
    Mod,
    Power,
}

impl Operator {
    pub fn named(name: &str) -> Option<Self> {
        use Operator::*;
        [Add, Subtract, Multiply, Divide, Div, Mod, Power]
            .into_iter()
            .find(|it| it.symbol().as_str() == name)
    }

    pub fn symbol(self) -> Symbol {
        match self {
            Self::Add => symbol!("+"),
            Self::Subtract => symbol!("-"),
            Self::Multiply => symbol!("*"),
            Self::Divide => symbol!("/"),
            Self::Div => symbol!("div"),
            Self::Mod => symbol!("mod"),
            Self::Power => symbol!("**"),
        }
    }

    #[inline(always)]
    pub fn apply(self, left: f64, right: f64) -> f64 {
        match self {
            Self::Add => left + right,
            Self::Subtract => left - right,
            _ => self.apply_any(left, right),
        }
    }

    #[inline(never)]
    fn apply_any(self, left: f64, right: f64) -> f64 {
        match self {
            Self::Add => left + right,
            Self::Subtract => left - right,
            Self::Multiply => left * right,
            Self::Divide => left / right,
            Self::Div => (left.trunc() / right.trunc()).trunc(),
            Self::Mod => remainder(left, right),
            Self::Power => left.powf(right),
        }
    }
}

/// `%`, by way of integers where that is exact, since it is several times faster.
fn remainder(left: f64, right: f64) -> f64 {
    let (whole_left, whole_right) = (left as i32, right as i32);
    match whole_left.checked_rem(whole_right) {
        Some(rest) if f64::from(whole_left) == left && f64::from(whole_right) == right => {
            rest.into()
        }
        _ => left % right,
    }
}

/// Each has a bit for each order that it admits: less, equal and greater, from the lowest bit up.
#[derive(Clone, Copy, Debug)]
pub enum Relation {
    Less = 0b001,
    LessOrEqual = 0b011,
    Greater = 0b100,
    GreaterOrEqual = 0b110,
    Equal = 0b010,
    Different = 0b101,
}

impl Relation {
    pub fn named(name: &str) -> Option<Self> {
        Some(match name {
            "<" => Self::Less,
            "<=" => Self::LessOrEqual,
            ">" => Self::Greater,
            ">=" => Self::GreaterOrEqual,
            "==" => Self::Equal,
            "\\==" => Self::Different,
            _ => return None,
        })
    }

    #[inline(always)]
    fn admits(self, order: Ordering) -> bool {
        self as u8 >> (order as i8 + 1) & 1 != 0
    }

    /// `None` if either is NaN.
    #[inline(always)]
    pub fn holds_of_numbers(self, left: f64, right: f64) -> Option<bool> {
        let admits = |order| Some(self.admits(order));
        if left < right {
            admits(Ordering::Less)
        } else if left > right {
            admits(Ordering::Greater)
        } else if left == right {
            admits(Ordering::Equal)
        } else {
            None
        }
    }

    pub fn holds(self, left: &Term, right: &Term) -> bool {
        match self {
            Self::Equal => left == right,
            Self::Different => left != right,
            _ if [left, right].iter().any(|it| it.as_number().is_some_and(f64::is_nan)) => false,
            _ => self.admits(left.cmp(right)),
        }
    }
}

/// How a function gets its value.
#[derive(Debug)]
pub enum Formula {
    Constant(f64),
    OfNumber(fn(f64) -> f64),
    OfTerms(fn(&[Term]) -> Option<f64>),
}

/// A function that expressions may call.
#[derive(Debug)]
pub struct Function {
    pub name: &'static str,
    pub arity: RangeInclusive<usize>,
    pub help: &'static str,
    pub formula: Formula,
}

const fn constant(name: &'static str, help: &'static str, value: f64) -> Function {
    Function { name, arity: 0..=0, help, formula: Formula::Constant(value) }
}

const fn of_number(name: &'static str, help: &'static str, formula: fn(f64) -> f64) -> Function {
    Function { name, arity: 1..=1, help, formula: Formula::OfNumber(formula) }
}

const fn of_terms(
    name: &'static str,
    most: usize,
    help: &'static str,
    formula: fn(&[Term]) -> Option<f64>,
) -> Function {
    Function { name, arity: 1..=most, help, formula: Formula::OfTerms(formula) }
}

pub static FUNCTIONS: &[Function] = &[
    of_number("-", "The negation.", |x| -x),
    of_number("+", "The number itself.", |x| x),
    constant("math.pi", "π.", std::f64::consts::PI),
    constant("math.e", "Euler's number.", std::f64::consts::E),
    of_number("math.abs", "The absolute value.", f64::abs),
    of_number("math.floor", "Rounds down.", f64::floor),
    of_number("math.ceil", "Rounds up.", f64::ceil),
    of_number("math.round", "Rounds to the nearest integer, and a half up.", |x| (x + 0.5).floor()),
    of_number("math.sqrt", "The square root.", f64::sqrt),
    of_number("math.log", "The natural logarithm.", f64::ln),
    of_number("math.exp", "e to this power.", f64::exp),
    of_number("math.sin", "The sine of an angle in radians.", f64::sin),
    of_number("math.cos", "The cosine of an angle in radians.", f64::cos),
    of_number("math.tan", "The tangent of an angle in radians.", f64::tan),
    of_number("math.asin", "The arc sine.", f64::asin),
    of_number("math.acos", "The arc cosine.", f64::acos),
    of_number("math.atan", "The arc tangent.", f64::atan),
    of_terms("math.min", 2, "The least of two numbers, or of a list.", |terms| {
        extreme(terms, f64::min)
    }),
    of_terms("math.max", 2, "The greatest of two numbers, or of a list.", |terms| {
        extreme(terms, f64::max)
    }),
    of_terms("math.sum", 1, "The sum of a list.", |terms| Some(numbers(&terms[0])?.sum())),
    of_terms("math.mean", 1, "The mean of a list.", |terms| Some(mean(&sample(&terms[0])?))),
    of_terms("math.average", 1, "The same as `math.mean`.", |terms| {
        Some(mean(&sample(&terms[0])?))
    }),
    of_terms("math.median", 1, "The median of a list.", |terms| median(sample(&terms[0])?)),
    of_terms("math.std_dev", 1, "The sample standard deviation of a list.", |terms| {
        Some(deviation(&sample(&terms[0])?))
    }),
    of_terms(".length", 1, "The length of a list or a string.", |terms| {
        length(&terms[0]).map(|n| n as f64)
    }),
];

impl Function {
    pub fn named(name: &str, arity: usize) -> Option<&'static Function> {
        let could_be = name.len() == 1 || name.contains('.');
        could_be
            .then(|| FUNCTIONS.iter().find(|it| it.name == name && it.arity.contains(&arity)))?
    }

    pub fn apply(&self, arguments: &[Term]) -> Option<f64> {
        match self.formula {
            Formula::Constant(value) => Some(value),
            Formula::OfNumber(formula) => arguments[0].as_number().map(formula),
            Formula::OfTerms(formula) => formula(arguments),
        }
    }
}

/// The length of a closed list or a string.
pub fn length(term: &Term) -> Option<usize> {
    if let Term::String(text) = term {
        return Some(text.as_str().chars().count());
    }
    term.list_length()
}

/// The numbers in a list; Jason passes over its other elements.
fn numbers(list: &Term) -> Option<impl Iterator<Item = f64>> {
    (list.is_list() && list.is_ground()).then(|| list.items().filter_map(Term::as_number))
}

fn sample(list: &Term) -> Option<Vec<f64>> {
    numbers(list).map(Iterator::collect)
}

fn extreme(terms: &[Term], better: fn(f64, f64) -> f64) -> Option<f64> {
    match terms {
        [left, right] => Some(better(left.as_number()?, right.as_number()?)),
        _ => numbers(&terms[0])?.reduce(better),
    }
}

fn mean(numbers: &[f64]) -> f64 {
    numbers.iter().sum::<f64>() / numbers.len() as f64
}

fn median(mut numbers: Vec<f64>) -> Option<f64> {
    numbers.sort_by(f64::total_cmp);
    Some(numbers[numbers.len().checked_sub(1)? / 2].midpoint(numbers[numbers.len() / 2]))
}

fn deviation(numbers: &[f64]) -> f64 {
    let centre = mean(numbers);
    (numbers.iter().map(|x| (x - centre).powi(2)).sum::<f64>() / (numbers.len() as f64 - 1.0))
        .sqrt()
}

/// Works out the arithmetic that a term was built with before its variables had values.
pub fn evaluate(term: &Term) -> Term {
    let Term::Structure(literal) = term else { return term.clone() };
    let arguments = deep(|| literal.arguments.iter().map(evaluate).collect());
    worked_out(Literal { arguments, ..Literal::clone(literal) })
}

/// A literal whose arguments are already worked out, or its value if it is arithmetic that has one.
#[inline]
pub fn worked_out(literal: Literal) -> Term {
    match may_be_expression(&literal).then(|| value(&literal)) {
        Some(Some(number)) => Term::Number(number),
        _ => literal.into(),
    }
}

/// Whether a term is arithmetic that could not be worked out.
#[inline]
pub fn is_expression(term: &Term) -> bool {
    matches!(term, Term::Structure(it) if may_be_expression(it) && is_operation(it))
}

/// Arithmetic that could not be worked out, at any depth of a term. Quoted code is not meant to be.
pub fn find_expression(term: &Term) -> Option<&Term> {
    match term {
        Term::Structure(_) if is_expression(term) => Some(term),
        Term::Structure(it) if !term.is_code() => {
            deep(|| it.arguments.iter().chain([&it.annotations]).find_map(find_expression))
        }
        Term::Cons(_) => deep(|| {
            let mut items = term.items();
            items.find_map(find_expression).or_else(|| find_expression(items.rest()))
        }),
        _ => None,
    }
}

/// Whether a structure is arithmetic that may get a value once its variables have theirs.
#[inline(always)]
pub fn is_open_expression(structure: &Structure) -> bool {
    !structure.is_ground() && may_be_expression(structure) && is_operation(structure)
}

/// Rules out nearly all other literals by the first letter of their name.
#[inline(always)]
fn may_be_expression(literal: &Literal) -> bool {
    matches!(literal.functor.initial(), b'+' | b'-' | b'*' | b'/' | b'.' | b'd' | b'm')
}

#[inline(never)]
fn is_operation(literal: &Literal) -> bool {
    let (name, arity) = (literal.functor.as_str(), literal.arguments.len());
    arity == 2 && Operator::named(name).is_some() || Function::named(name, arity).is_some()
}

#[inline(never)]
fn value(literal: &Literal) -> Option<f64> {
    let (name, arguments) = (literal.functor.as_str(), &literal.arguments[..]);
    match (arguments, Function::named(name, arguments.len())) {
        (_, Some(function)) => function.apply(arguments),
        ([Term::Number(left), Term::Number(right)], _) => {
            Some(Operator::named(name)?.apply(*left, *right))
        }
        _ => None,
    }
}

/// Puts `value` in place of the first `.count(Formula)` in a term. Gives that formula, and the term.
pub fn replace_count(term: &Term, value: &Term) -> Option<(Term, Term)> {
    if let ([formula], true) = (term.arguments(), term.functor() == Some(&symbol!(".count"))) {
        return Some((formula.clone(), value.clone()));
    }
    let mut arguments = term.arguments().iter().enumerate().filter(|_| !term.is_code());
    let (index, (formula, argument)) =
        arguments.find_map(|(index, it)| Some((index, deep(|| replace_count(it, value))?)))?;
    let mut literal = term.to_literal()?;
    literal.arguments[index] = argument;
    Some((formula, literal.into()))
}
