//! What a reader takes from a diagram must be true: no node lies on another, or in a plate that is not its own.

use super::boxes::Frame;
use super::layout::Layout;
use super::{Diagram, Shape};
use crate::model::{self, Overrides};
use crate::render::canvas::{Rect, on_curve};

#[test]
fn the_bundled_models_have_true_plates_and_clear_edges() {
    let folders = ["models", "examples"].map(|folder| std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join(folder));
    let paths = folders.iter().flat_map(|folder| folder.read_dir().unwrap()).map(|entry| entry.unwrap().path());
    let mut seen = 0;
    for path in paths.filter(|path| path.extension().is_some_and(|end| end == "bn")) {
        let model = model::check(&std::fs::read_to_string(&path).unwrap(), &Overrides::default()).unwrap();
        let diagram = Diagram::of_plates(&model);
        let layout = Layout::of(&diagram).unwrap();
        let rects: Vec<Rect> = layout.nodes.iter().map(|body| body.extent.moved(body.centre)).collect();
        for (node, &rect) in rects.iter().enumerate() {
            assert!(!rects[..node].iter().any(|&other| rect.meets(other)), "{path:?}");
            for (plate, &Frame { rect: frame, place, .. }) in diagram.plates.iter().zip(&layout.plates) {
                assert!(!place.meets(rect), "{path:?}");
                let is_inside = frame.contains(rect.low) && frame.contains(rect.high);
                assert!(if plate.members.contains(&node) { is_inside } else { !rect.meets(frame) }, "{path:?}");
            }
            let core = Rect::around(layout.nodes[node].centre, layout.nodes[node].radii.map(|radius| 0.7 * radius));
            let mut points =
                layout.edges.iter().flat_map(|&curve| (0..50).map(move |step| on_curve(curve, f64::from(step) / 50.0)));
            assert!(!points.any(|point| core.contains(point)), "{path:?}");
        }
        seen += 1;
    }
    assert!(seen > 15);
}

#[test]
fn each_kind_of_node_has_its_own_look() {
    let text = "const alpha_u = 1\nconst unused = 2\nplate n\ndata x[n]\nw ~ Normal(0, precision = alpha_u)\n\
        let mu[n] = w * x[n]\nobserve y[n] ~ Normal(mu[n], sd = 1)";
    let diagram = Diagram::of_plates(&model::check(text, &Overrides::default()).unwrap());
    let found: Vec<_> =
        diagram.nodes.iter().map(|node| (node.label.parts()[0].join("_"), node.shape, node.is_shaded)).collect();
    let expected = [
        ("α_u", Shape::Dot, false),
        ("x_n", Shape::Dot, false),
        ("w_", Shape::Random, false),
        ("μ_n", Shape::Deterministic, false),
        ("y_n", Shape::Random, true),
    ];
    assert!(found == expected.map(|(name, shape, is_shaded)| (name.to_owned(), shape, is_shaded)));
    assert_eq!(Vec::from_iter(diagram.edges.iter().map(|edge| edge.ends)), [[0, 2], [1, 3], [2, 3], [3, 4]]);
    assert_eq!(diagram.plates[0].members, [1, 3, 4]);
}
