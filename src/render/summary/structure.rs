//! A graph's structure, and the answer to a query, in words.

use super::Page;
use crate::fault::listed;
use crate::render::terminal::{Terminal, grouped};
use crate::structure::{Finding, Graph, Junction, Outline, Passage, Query};

/// The most lines of one section, and names in one list.
const LINES: usize = 40;
const NAMES: usize = 24;

pub fn structure(graph: &Graph, outline: &Outline, terminal: Terminal) -> String {
    let mut page = Page { text: String::new(), terminal };
    let mut section = |heading: &str, count: usize, line: &dyn Fn(usize) -> Option<String>| {
        let mut lines: Vec<String> = (0..count.min(LINES)).filter_map(line).collect();
        lines.extend((count > LINES).then(|| format!("… {} more, which --json gives", grouped(count - LINES))));
        page.section(heading, page.prose(&lines));
    };
    let (all, name) = (Vec::from_iter(0..graph.len() as u32), |vertex: u32| graph.name(vertex));
    let is_directed = graph.ties.is_empty() && !graph.vertices.iter().any(|vertex| vertex.in_field);
    let given =
        |vertices: &[u32]| if vertices.is_empty() { String::new() } else { format!(" | {}", names(graph, vertices)) };

    section("Factorisation", 1, &|_| Some(format!("p({}) = {}", names(graph, &all), factorisation(graph, outline))));
    section("Local Markov statements", graph.len(), &|place| {
        let (vertex, blanket) = (place as u32, &outline.blankets[place]);
        let rest =
            || all.iter().copied().filter(|other| *other != vertex && blanket.binary_search(other).is_err()).collect();
        let (others, shield) =
            if is_directed { (graph.non_descendants(vertex), graph.parents(vertex)) } else { (rest(), &blanket[..]) };
        (!others.is_empty()).then(|| format!("{} ⊥ {}{}", name(vertex), names(graph, &others), given(shield)))
    });
    section("Markov blankets", graph.len(), &|place| {
        Some(format!("{}: {{{}}}", name(place as u32), names(graph, &outline.blankets[place])))
    });
    section("V-structures", outline.v_structures.len(), &|place| {
        let [a, child, b] = outline.v_structures[place].map(name);
        Some(format!("{a} → {child} ← {b}"))
    });
    section(
        if graph.arrows().next().is_some() { "Moral graph" } else { "Edges" },
        outline.moral_edges.len(),
        &|place| {
            let (a, b, is_added) = outline.moral_edges[place];
            Some(format!("{} — {}{}", name(a), name(b), if is_added { "   (added)" } else { "" }))
        },
    );
    section("Maximal cliques", outline.cliques.len(), &|place| {
        Some(format!("{{{}}}", names(graph, &outline.cliques[place])))
    });
    section("Free parameters", 1, &|_| {
        let count = |count: f64| match count {
            ..1e15 => grouped(count as usize),
            f64::INFINITY => "more than 1e308".to_owned(),
            _ => format!("{count:.2e}"),
        };
        Some(outline.parameters.map_or(
            "They are counted when every node has labels, and the graph is directed or undirected.".to_owned(),
            |[own, full]| format!("{}, against {} for a table over all the nodes", count(own), count(full)),
        ))
    });
    page.text
}

pub fn query(graph: &Graph, query: &Query, finding: &Finding, terminal: Terminal) -> String {
    let mut page = Page { text: String::new(), terminal };
    let [left, right, given] = [&query.left, &query.right, &query.given].map(|vertices| names(graph, vertices));
    let statement = format!("{left} ⊥ {right}{}{given}", if given.is_empty() { "" } else { " | " });
    page.heading(&if finding.is_independent {
        format!("Yes: the graph implies {statement}")
    } else {
        format!("No: the graph does not imply {statement}")
    });

    let mut lines = Vec::new();
    for path in &finding.paths {
        lines.extend(page.prose(&[drawn(graph, path)]));
        lines.extend(page.prose(&reasons(graph, path)).into_iter().map(|line| format!("  {line}")));
    }
    lines.extend(finding.has_more_paths.then(|| "… and every other path is blocked too".to_owned()));
    lines.extend((finding.paths.is_empty() && !finding.has_more_paths).then(|| "No path joins them.".to_owned()));
    page.section(if finding.is_independent { "Blocked paths" } else { "An open path" }, lines);

    let mut sets: Vec<String> = finding.separators.iter().map(|set| format!("{{{}}}", names(graph, set))).collect();
    sets.extend(finding.separators.is_empty().then(|| "None: no set of other nodes separates them.".to_owned()));
    sets.extend(finding.has_more_separators.then(|| "… and there may be more".to_owned()));
    page.section("Minimal separating sets", page.prose(&sets));
    page.text
}

/// What blocks a path, or else why each vertex on it lets it through.
pub fn reasons(graph: &Graph, path: &[Passage]) -> Vec<String> {
    let is_blocked = path.iter().any(Passage::blocks);
    let reason = |passage: &Passage| {
        let kind = match passage.junction {
            Junction::Chain => "the middle of a chain",
            Junction::Fork => "a fork",
            Junction::Collider => "a collider",
            _ => "on the path",
        };
        let state = match (passage.given, passage.junction) {
            (Some(given), _) if given == passage.vertex => "is given".to_owned(),
            (Some(given), _) => format!("its descendant {} is given", graph.name(given)),
            (None, Junction::Collider) => "neither it nor any descendant is given".to_owned(),
            (None, _) => "is not given".to_owned(),
        };
        format!(
            "{} is {kind} and {state}, which {} it",
            graph.name(passage.vertex),
            if is_blocked { "blocks" } else { "opens" }
        )
    };
    let telling = path.iter().filter(|passage| passage.junction != Junction::End && passage.blocks() == is_blocked);
    let mut reasons: Vec<String> = telling.take(NAMES).map(reason).collect();
    let are_adjacent = |a: u32, b: u32| {
        graph.parents(a).contains(&b)
            || graph.parents(b).contains(&a)
            || graph.ties.iter().any(|tie| tie.contains(&a) && tie.contains(&b))
    };
    for pair in path.windows(2).take(NAMES).filter(|_| !is_blocked) {
        let ends = listed(pair.iter().map(|end| graph.name(end.vertex)));
        match are_adjacent(pair[0].vertex, pair[1].vertex) {
            true => reasons.extend((path.len() == 2).then(|| format!("{ends} are neighbours"))),
            false => reasons.push(format!(
                "{ends} are parents of one node or field, a collider that joins them in the moral graph"
            )),
        }
    }
    reasons
}

fn drawn(graph: &Graph, path: &[Passage]) -> String {
    let step = |pair: &[Passage]| {
        let (from, to) = (pair[0].vertex, pair[1].vertex);
        let sign = if graph.parents(to).contains(&from) {
            '→'
        } else if graph.parents(from).contains(&to) {
            '←'
        } else {
            '—'
        };
        format!(" {sign} {}", graph.name(to))
    };
    let steps: String = path.windows(2).take(LINES).map(step).collect();
    format!("{}{steps}{}", graph.name(path[0].vertex), if path.len() > LINES + 1 { " …" } else { "" })
}

fn factorisation(graph: &Graph, outline: &Outline) -> String {
    let directed = graph.vertices.iter().filter(|vertex| !vertex.in_field).map(|vertex| {
        format!(
            "p({}{}{})",
            vertex.name,
            if vertex.parents.is_empty() { "" } else { " | " },
            names(graph, &vertex.parents)
        )
    });
    let is_tied = |vertex: &u32| graph.vertices[*vertex as usize].in_field || graph.weighed.contains(vertex);
    let is_free = |clique: &&Vec<u32>| {
        clique.iter().all(is_tied)
            || clique.iter().any(|&vertex| {
                let own = &graph.vertices[vertex as usize];
                own.in_field && clique.iter().all(|other| is_tied(other) || own.parents.contains(other))
            })
    };
    let potentials = outline.cliques.iter().filter(is_free).map(|clique| format!("ψ({})", names(graph, clique)));
    let mut factors: Vec<String> = directed.chain(potentials).take(LINES + 1).collect();
    if factors.len() > LINES {
        factors[LINES] = "…".to_owned();
    }
    factors.extend((0..graph.len() as u32).any(|vertex| is_tied(&vertex)).then(|| "/ Z".to_owned()));
    factors.join(" ")
}

fn names(graph: &Graph, vertices: &[u32]) -> String {
    let more = (vertices.len() > NAMES).then(|| format!("… {} more", grouped(vertices.len() - NAMES)));
    Vec::from_iter(vertices.iter().take(NAMES).map(|&vertex| graph.name(vertex).to_owned()).chain(more)).join(", ")
}
