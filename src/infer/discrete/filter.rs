//! The distribution of each variable given only the factors up to its own time.

use super::graph::{FactorGraph, Walk};
use super::tree::most_cells;
use super::weights::normalise;
use crate::structure::Lists;

/// By variable. `times` are those of the variables and of the factors. None if too many variables matter at one time.
pub fn filter(graph: &FactorGraph, logs: &[f64], times: [&[u32]; 2]) -> Option<Vec<Vec<f64>>> {
    let count = times.iter().copied().flatten().max().map_or(0, |&last| last as usize + 1);
    let [variables, factors] = times.map(|times| Lists::grouped(count, times.iter().copied().zip(0_u32..)));
    let mut last_use = times[0].to_vec();
    for (scope, &time) in graph.scopes.iter().zip(times[1]) {
        scope.iter().for_each(|&variable| last_use[variable as usize] = last_use[variable as usize].max(time));
    }

    // The log of the joint distribution of the variables that some later factor still reads.
    let (mut live, mut belief) = (Vec::<u32>::new(), vec![0.0]);
    let (mut walk, mut found) = (Walk::default(), vec![Vec::new(); graph.sizes.len()]);
    for time in 0..count {
        let read = factors[time].iter().flat_map(|&factor| &graph.scopes[factor as usize]);
        for &variable in variables[time].iter().chain(read) {
            if !live.contains(&variable) {
                live.insert(0, variable);
                belief = (graph.cells(&live) <= most_cells()).then(|| belief.repeat(graph.size(variable)))?;
            }
        }
        for factor in factors[time].iter().map(|&factor| factor as usize) {
            walk.over(graph, &live, |variable| graph.stride(factor, variable))
                .add_to(&mut belief, &logs[graph.offsets[factor]..]);
        }
        let mut joint = belief.clone();
        let total = normalise(&mut joint);
        for &variable in &variables[time] {
            found[variable as usize] = vec![0.0; graph.size(variable)];
            walk.over(graph, &live, |other| usize::from(other == variable))
                .sum_into(&joint, &mut found[variable as usize]);
        }
        belief.iter_mut().for_each(|log| *log -= total);
        while let Some(place) = live.iter().position(|&variable| last_use[variable as usize] as usize == time) {
            let (size, inner) = (graph.size(live[place]), graph.cells(&live[place + 1..]));
            let summed = |cell: usize| {
                let first = cell / inner * inner * size + cell % inner;
                normalise(&mut Vec::from_iter((0..size).map(|state| belief[first + state * inner])))
            };
            belief = (0..belief.len() / size).map(summed).collect();
            live.remove(place);
        }
    }
    Some(found)
}
