//! Every extractor against the cheapest solution, which small problems let us find by trying all.

use cranelift_entity::EntityRef;

use super::*;
use crate::base::random::Random;

/// Operands may come from anywhere, so there are cycles, and items that cannot be had.
fn random_problem(seed: u64) -> Problem {
    const ITEMS: u64 = 7;
    let mut samples = Random::new(seed);
    let mut problem = Problem { roots: vec![Item::new(0), Item::new(1)], ..Problem::default() };
    for item in 0..ITEMS {
        for _ in 0..=samples.below(3) {
            let count = samples.below(if item < 4 { 3 } else { 2 }) + u64::from(item < 2);
            let operands: Vec<_> = (0..count).map(|_| Item::new(samples.below(ITEMS) as usize)).collect();
            problem.add_candidate(samples.below(8) as f32, &operands);
        }
        problem.finish_item();
    }
    problem
}

fn cheapest(problem: &Problem) -> Option<f64> {
    let total = |mut number: usize| {
        let mut choices = Choices::new();
        for item in problem.items() {
            let count = problem.candidates(item).len();
            choices[item] = problem.candidates(item).nth(number % count).into();
            number /= count;
        }
        problem.total(&choices).ok()
    };
    (0..problem.items().map(|item| problem.candidates(item).len()).product()).filter_map(total).reduce(f64::min)
}

fn cost(method: Method, problem: &Problem) -> Option<f64> {
    problem.total(&method.extract(problem, 2, &|item| item.index() / 2).unwrap().choices).ok()
}

#[test]
fn heuristics_find_a_solution_wherever_there_is_one() {
    for problem in (0..500).map(random_problem) {
        for method in [Method::Tree, Method::Search] {
            assert_eq!(cost(method, &problem).is_some(), cheapest(&problem).is_some(), "{method:?} on {problem:?}");
        }
    }
}

#[test]
fn a_tree_pays_for_a_shared_operand_at_each_use() {
    let mut problem = Problem { roots: vec![Item::new(1), Item::new(2), Item::new(3)], ..Problem::default() };
    problem.add_candidate(5.0, &[]);
    let shared = problem.finish_item();
    for _ in 0..3 {
        problem.add_candidate(3.0, &[]);
        problem.add_candidate(1.0, &[shared]);
        problem.finish_item();
    }
    assert_eq!([Method::Tree, Method::Search].map(|method| cost(method, &problem)), [Some(9.0), Some(8.0)]);
}

#[cfg(feature = "ilp")]
#[test]
fn the_integer_program_finds_the_cheapest_solution() {
    let mut improved = 0;
    for problem in (0..3000).map(random_problem) {
        assert_eq!(cost(Method::Ilp, &problem), cheapest(&problem), "{problem:?}");
        improved += usize::from(cost(Method::Search, &problem) > cheapest(&problem));
    }
    assert!(improved > 0, "the search solves them all, so they test nothing");
}
