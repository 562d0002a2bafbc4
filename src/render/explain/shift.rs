//! A shift: the distance that several nodes move together, and its Gaussian.

use super::sheet::Sheet;
use super::{Derivation, Setting};
use crate::compile::Shift;
use crate::render::math::{Expr, Formula, Glyph, glyph, phrase};

pub fn derive(setting: &Setting, shift: &Shift) -> Derivation {
    let mut sheet = Sheet::new(setting.model, &setting.plan.facts);
    let (distance, [mean, precision]) = (sheet.symbol(&["δ", "d"]), sheet.pair(&[["ψ", "Λ"], ["m", "P"]]));
    let (mut precisions, mut pulls) = (Expr::ZERO, Expr::ZERO);
    for slope in &shift.slopes {
        let rows = sheet.rows(slope.gaussian.factor, &slope.gaussian.rows, None, &[]);
        let [weight, pull] = slope.terms().map(|term| sheet.total(&rows, rows.show(&term)));
        (precisions, pulls) = (precisions + weight, pulls + pull);
    }
    let nodes = sheet.scope().nodes(&setting.step.update.nodes());
    let moved =
        nodes.iter().zip(&shift.moves).map(|(node, &(_, step))| node.clone() + Expr::number(step) * distance.clone());
    let law = Expr::Call("Normal", vec![mean.clone(), precision.clone().inverse()]);
    let mut remarks =
        vec![phrase("Every element moves alike, in a direction that the other steps follow only slowly.", [])];
    remarks.extend(shift.rival.iter().map(|rival| {
        let parts = [sheet.scope().term(rival), Expr::number(Shift::LEAD) * precision.clone(), nodes[0].clone()];
        phrase("While {} is {} or more, the step of {} alone would add little, and is skipped.", parts)
    }));
    Derivation {
        head: Formula::new(Expr::tuple(nodes.clone()), glyph("←", r"\leftarrow"), Expr::tuple(moved.collect())),
        independent: Vec::new(),
        parameters: vec![
            Formula::new(distance, Glyph::FOLLOWS, law),
            Formula::equation(precision.clone(), precisions),
            Formula::equation(mean, Expr::chain([precision.inverse(), pulls])),
        ],
        results: Vec::new(),
        definitions: sheet.definitions,
        remarks,
        working: None,
    }
}
