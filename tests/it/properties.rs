//! Seeded properties of terms, of unification, and of the compiler on any text.

use conatus::term::Literal;
use conatus::{Program, Term};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use crate::support::printed;

pub fn config(cases: u32) -> ProptestConfig {
    ProptestConfig {
        cases,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    }
}

fn ground_terms() -> impl Strategy<Value = Term> {
    let name = || {
        prop_oneof![
            "[a-c]",
            "[a-z][a-zA-Z0-9_]{0,6}",
            "[^{.+-][^.]{0,6}",
            Just("not".to_owned()),
            Just("if".to_owned())
        ]
    };
    let leaf = prop_oneof![
        (-5..5).prop_map(Term::from),
        (proptest::num::f64::NORMAL).prop_map(Term::from),
        any::<String>().prop_map(Term::string),
        name().prop_map(Term::atom),
    ];
    leaf.prop_recursive(4, 24, 4, move |inner| {
        let terms = |most| prop::collection::vec(inner.clone(), 0..most);
        let namespace = prop::option::weighted(0.2, "[x-z]".prop_map(Term::atom));
        let literal = (namespace, any::<bool>(), "[a-h]", terms(4), terms(2)).prop_map(
            |(namespace, negated, functor, arguments, annotations)| {
                Literal {
                    namespace,
                    negated,
                    functor: functor.into(),
                    arguments: arguments.into(),
                    annotations: Term::list(annotations),
                }
                .into()
            },
        );
        prop_oneof![
            terms(4).prop_map(Term::list),
            literal,
            (name(), terms(3)).prop_map(|(name, terms)| Term::structure(name, terms))
        ]
    })
}

/// Text, so that variables of one name are one variable. The alphabet is small, so many pairs unify.
fn open_terms() -> impl Strategy<Value = String> {
    "[ab1XYZW]".prop_recursive(3, 10, 2, |inner| {
        (inner.clone(), inner, 0..3).prop_map(|(left, right, shape)| match shape {
            0 => format!("f({left}, {right})"),
            1 => format!("[{left}, {right}]"),
            _ => format!("[{left} | [{right} | T]]"),
        })
    })
}

const TOKENS: &[&str] = &[
    "a",
    "b(X)",
    "X",
    "_",
    "1",
    "\"s\"",
    "+",
    "-",
    "!",
    "!!",
    "?",
    "^",
    "@",
    ".",
    ". ",
    ";",
    ":",
    ":-",
    "<-",
    "<:",
    "::",
    "~",
    "&",
    "|",
    "|&|",
    "|||",
    "not ",
    "(",
    ")",
    "[",
    "]",
    "{",
    "}",
    ",",
    "=",
    "=..",
    "<",
    "*",
    "if",
    "else",
    "for",
    "while",
    ".findall",
    ".count",
    ".print",
    "math.abs",
    "[learn]",
    "'{<-}'",
    "'{;}'",
    "'{decorated}'",
    "+!g",
    "/*",
    "é",
];

proptest! {
    #![proptest_config(config(1_000))]

    #[test]
    fn printing_then_parsing_gives_the_term_back(term in ground_terms()) {
        prop_assert_eq!(term.to_string().parse::<Term>().unwrap(), term);
    }

    #[test]
    fn storing_then_loading_gives_the_term_back(term in ground_terms()) {
        prop_assert_eq!(postcard::from_bytes::<Term>(&postcard::to_stdvec(&term).unwrap()).unwrap(), term);
    }

    #[test]
    fn the_order_is_total_and_agrees_with_equality(a in ground_terms(), b in ground_terms(), c in ground_terms()) {
        prop_assert_eq!(a.cmp(&b), b.cmp(&a).reverse());
        prop_assert_eq!(a == b, a.cmp(&b).is_eq());
        prop_assert!(!(a <= b && b <= c) || a <= c);
    }

    #[test]
    fn any_text_compiles_or_gets_an_error_with_a_place(tokens in prop::collection::vec(prop::sample::select(TOKENS), 0..30)) {
        if let Err(errors) = Program::parse(&tokens.concat()) {
            prop_assert!(errors.to_string().contains("--> program:1:"));
        }
    }
}

proptest! {
    #![proptest_config(config(300))]

    /// By `=` either way round, by a rule's head and by a plan's trigger, which are all compiled differently.
    #[test]
    fn every_way_of_unifying_agrees_and_makes_the_sides_equal(left in open_terms(), right in open_terms()) {
        let attempt = |how: &str| format!("for (true) {{ if ({how}) {{ if ({left} == {right}) {{ .print(equal) }} else {{ .print(unequal) }} }} else {{ .print(no) }} }};");
        let attempts = [format!("{left} = {right}"), format!("{right} = {left}"), format!("L = {left} & R = {right} & L = R"), format!("same({left}, {right})"), format!("head({right}, [X, Y, Z, W, T])")];
        let program = format!(
            "same(S, S). head({left}, [X, Y, Z, W, T]). +!plan({left}, [X, Y, Z, W, T]). -!plan(_, _).
             !m. +!m <- {} !plan({right}, [X, Y, Z, W, T]); if ({left} == {right}) {{ .print(equal) }} else {{ .print(no) }}.",
            attempts.map(|how| attempt(&how)).concat()
        );
        let lines = printed(&program);
        prop_assert!(lines == ["equal"; 6] || lines == ["no"; 6], "{:?}", lines);
    }
}
