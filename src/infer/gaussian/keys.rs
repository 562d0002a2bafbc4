//! Rewrites terms so that a label read from the data, such as `movie[n]`, is an index of its own. A table can then
//! have a row for each label, and not for each observation.

use rustc_hash::FxHashMap;

use crate::infer::site::Site;
use crate::model::{Index, Kind, NodeId, Term, ValueType};

pub struct Keys<'a> {
    site: &'a Site<'a>,
    rows: &'a [Index],
    /// Each new index, and the term that it stands for.
    pub found: Vec<(Index, Term)>,
    done: FxHashMap<Term, Term>,
}

impl<'a> Keys<'a> {
    /// Far above the copies that renaming makes.
    const FIRST_COPY: u32 = 1 << 30;

    pub fn new(site: &'a Site<'a>, rows: &'a [Index]) -> Self {
        Self { site, rows, found: Vec::new(), done: FxHashMap::default() }
    }

    pub fn rewrite(&mut self, term: &Term) -> Term {
        let model = self.site.model;
        if let Some(known) = self.done.get(term) {
            return known.clone();
        }
        let is_key = term.free().iter().all(|index| self.rows.contains(index)) && !self.site.varies(term);
        let label_of = |node: NodeId| if let ValueType::Label(plate) = model[node].values { Some(plate) } else { None };
        let result = match term.kind() {
            kind if !term.has_any(self.rows) || kind.bound().iter().any(|index| self.rows.contains(index)) => {
                term.clone()
            }
            &Kind::Ref(node, _) if is_key && let Some(plate) = label_of(node) => {
                let index = Index { plate, copy: Self::FIRST_COPY + self.found.len() as u32 };
                self.found.push((index, term.clone()));
                Term::index(index)
            }
            Kind::Ref(..) if let Some(body) = model.unfold(term) => self.rewrite(&body),
            kind => Term::new(kind.map(|child| self.rewrite(child)), term.span()),
        };
        self.done.insert(term.clone(), result.clone());
        result
    }
}
