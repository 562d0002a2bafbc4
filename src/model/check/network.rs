//! A model from a network file, with no text of its own in between.

use std::sync::Arc;

use super::{Checker, Mention, Overrides};
use crate::distribution::{Family, Link};
use crate::fault::Fault;
use crate::model::network::{Network, Table};
use crate::model::{
    Argument, Extent, Factor, Field, Index, Model, Node, NodeId, PlateId, Role, Score, Term, Unary, ValueType,
};
use crate::syntax::ast::Word;

/// `text` is what the network was read from. Each variable has a plate of its own, with the same number.
pub fn check_network(network: &Network, text: &str, overrides: &Overrides) -> Result<Model, Vec<Fault>> {
    let mut checker = Checker::new(text, Vec::new());
    for variable in &network.variables {
        let (name, span) = (variable.name.clone(), variable.span);
        let plate = checker.add_plate(&Word { text: name.clone(), span }, Extent::Labels(variable.labels.clone()));
        checker.nodes.insert(&variable.name, NodeId(plate.0));
        let (role, values) = (Role::Random { observed: false }, ValueType::Label(plate));
        checker.model.nodes.push(Node { name, span, axes: Vec::new(), role, values, origin: None });
    }
    checker.parents = vec![Vec::new(); network.variables.len() + network.tables.len()];
    for (place, table) in network.tables.iter().enumerate() {
        checker.add_table(network, place, table);
    }
    if !network.is_directed {
        let (nodes, scores) = ((0..network.variables.len()).map(NodeId).collect(), (0..network.tables.len()).collect());
        checker.model.fields.push(Field { span: network.variables[0].span, nodes, scores });
    }
    checker.faults.extend(
        overrides
            .sets
            .iter()
            .map(|(name, _)| Fault::new(format!("--set names `{name}`, but a network has no constants"))),
    );
    checker.conclude(&[], overrides)
}

impl Checker<'_> {
    fn add_table(&mut self, network: &Network, place: usize, Table { scope, values, span }: &Table) {
        let (array, span) = (NodeId(self.model.nodes.len()), *span);
        let name = if network.is_directed {
            format!("P_{}", network.variables[place].name)
        } else {
            format!("F_{}", place + 1)
        };
        let axes: Vec<Index> = scope.iter().map(|&variable| Index::new(PlateId(variable))).collect();
        let mut at: Vec<Term> = scope.iter().map(|&variable| Term::reference(NodeId(variable), Vec::new())).collect();
        if let Some((&own, parents)) = axes.split_last().filter(|_| network.is_directed) {
            at[parents.len()] = Term::index(own);
            let parents = parents.iter().map(|parent| NodeId(parent.plate.0)).chain([array]);
            self.parents[place] = parents.map(|node| Mention { node, span: Some(span), certain: true }).collect();
            let arguments = vec![Argument { term: Term::reference(array, at), inner: vec![own], span }];
            self.model
                .factors
                .push(Factor { arguments, ..Factor::plain(NodeId(place), Family::Categorical(Link::Identity), span) });
        } else {
            let term = Term::unary(Unary::Log, Term::reference(array, at));
            self.model.scores.push(Score { span, indices: Vec::new(), guard: None, term });
        }
        let role = Role::Table(Arc::new(values.clone()));
        self.model.nodes.push(Node { name, span, axes, role, values: ValueType::Number, origin: None });
    }
}
