//! Random small graphs, against definitions that are slow and plain.

use rand::RngExt;

use super::graph::Vertex;
use super::{Graph, JunctionTree, Lists, Outline, Query, eliminate};
use crate::numeric::random::{Rng, stream};

const VERTICES: u32 = 8;

fn random_dag(rng: &mut Rng) -> Graph {
    let density = rng.random_range(0.1..0.5);
    let vertex =
        |child| Vertex { parents: (0..child).filter(|_| rng.random_bool(density)).collect(), ..Vertex::default() };
    Graph { vertices: (0..VERTICES).map(vertex).collect(), ..Graph::default() }
}

fn mask(vertices: &[u32]) -> u32 {
    vertices.iter().map(|vertex| 1 << vertex).sum()
}

/// Separation in the moral graph of the ancestors of all three sets.
fn separates(graph: &Graph, left: u32, right: u32, given: u32) -> bool {
    let has = |set: u32, vertex: u32| set >> vertex & 1 == 1;
    let kept = (0..VERTICES).rev().fold(left | right | given, |kept, child| {
        if has(kept, child) { kept | mask(graph.parents(child)) } else { kept }
    });
    let families: Vec<u32> = (0..VERTICES)
        .filter(|&child| has(kept, child))
        .map(|child| (mask(graph.parents(child)) | 1 << child) & !given)
        .collect();
    let grow = |reached: u32| {
        families.iter().fold(reached, |reached, family| if reached & family != 0 { reached | family } else { reached })
    };
    (0..VERTICES).fold(left, |reached, _| grow(reached)) & right == 0
}

#[test]
fn d_separation_is_separation_in_the_moral_ancestral_graph() {
    let (mut rng, mut verdicts) = (stream(1, &[]), [0, 0]);
    for _ in 0..3000 {
        let (graph, roles) = (random_dag(&mut rng), [(); VERTICES as usize].map(|()| rng.random_range(0..6)));
        let [left, right, given] =
            [0, 1, 2].map(|role| Vec::from_iter((0..VERTICES).filter(|&vertex| roles[vertex as usize] == role)));
        if left.is_empty() || right.is_empty() {
            continue;
        }
        let (sides, query) = ([mask(&left), mask(&right)], Query { left, right, given });
        let found = query.answer(&graph);
        assert_eq!(found.is_independent, separates(&graph, sides[0], sides[1], mask(&query.given)), "{graph:?}");
        verdicts[usize::from(found.is_independent)] += 1;
        for path in &found.paths {
            let vertices: Vec<u32> = path.iter().map(|passage| passage.vertex).collect();
            assert_eq!(mask(&vertices).count_ones() as usize, path.len());
            assert!(
                vertices.windows(2).all(|pair| graph.parents(pair[0].max(pair[1])).contains(&pair[0].min(pair[1])))
            );
            assert!(query.left.contains(&vertices[0]) && query.right.contains(&vertices[path.len() - 1]));
            assert_eq!(path.iter().any(|passage| passage.blocks()), found.is_independent);
        }

        let works = |set: u32| set & (sides[0] | sides[1]) == 0 && separates(&graph, sides[0], sides[1], set);
        let is_minimal = |&set: &u32| works(set) && (0..set).all(|part| part & !set != 0 || !works(part));
        let mut listed: Vec<u32> = found.separators.iter().map(|set| mask(set)).collect();
        listed.sort_unstable();
        assert!(found.has_more_separators || listed.into_iter().eq((0..1 << VERTICES).filter(is_minimal)), "{graph:?}");
    }
    assert!(verdicts.iter().all(|&count| count > 200), "{verdicts:?}");
}

#[test]
fn the_cliques_are_the_complete_sets_that_cannot_grow() {
    let mut rng = stream(2, &[]);
    for _ in 0..300 {
        let outline = Outline::of(&random_dag(&mut rng)).unwrap();
        let joins = |vertex: u32, set: u32| set & !(mask(&outline.blankets[vertex as usize]) | 1 << vertex) == 0;
        let is_maximal = |&set: &u32| (0..VERTICES).all(|vertex| joins(vertex, set) == (set >> vertex & 1 == 1));
        let mut found: Vec<u32> = outline.cliques.iter().map(|clique| mask(clique)).collect();
        found.sort_unstable();
        assert!(found.into_iter().eq((1..1 << VERTICES).filter(is_maximal)));
    }
}

#[test]
fn a_grid_is_eliminated_at_its_tree_width_or_not_at_all() {
    let (side, mut scopes) = (16_u32, Lists::default());
    for cell in 0..side * side {
        scopes.push([cell, cell + u32::from(cell % side + 1 < side)]);
        scopes.push([cell, if cell + side < side * side { cell + side } else { cell }]);
    }
    let sizes = vec![2; (side * side) as usize];
    let found = eliminate(&sizes, &scopes, &|_| false, 1e9).unwrap();
    assert_eq!(found.separators.iter().map(<[u32]>::len).max(), Some(side as usize));
    assert!(eliminate(&sizes, &scopes, &|_| false, 1e4).is_none());
}

#[test]
fn a_junction_tree_has_maximal_cliques_that_cover_the_families_and_share_along_paths() {
    let mut rng = stream(5, &[]);
    for _ in 0..300 {
        let graph = random_dag(&mut rng);
        let JunctionTree { cliques, edges } = JunctionTree::of(&graph).unwrap();
        let cliques: Vec<u32> = cliques.iter().map(|clique| mask(clique)).collect();
        assert!(cliques.iter().all(|own| cliques.iter().filter(|&other| own & other == *own).count() == 1));
        assert!(edges.iter().all(|([a, b], shared)| cliques[*a] & cliques[*b] == mask(shared)));
        for vertex in 0..VERTICES {
            let family = mask(graph.parents(vertex)) | 1 << vertex;
            assert!(cliques.iter().any(|clique| clique & family == family));
            let holding = cliques.iter().filter(|&clique| clique >> vertex & 1 == 1).count();
            assert_eq!(edges.iter().filter(|edge| edge.1.contains(&vertex)).count() + 1, holding);
        }
    }
}
