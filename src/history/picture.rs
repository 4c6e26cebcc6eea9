//! Boxes and arrows, for a terminal and as SVG. Pure.

use std::collections::BTreeSet;

use petgraph::{algo::toposort, graphmap::DiGraphMap};
use quick_xml::escape::escape;

use crate::text::{coloured, plain};

pub struct Node {
    pub name: String,
    pub state: String,
    /// Such as `3/8`, or why it waits.
    pub detail: String,
    /// From 0 to 1.
    pub done: f64,
    /// The names of those that lead to it.
    pub after: Vec<String>,
}

/// Each node with the places of those that lead to it, which come before it.
fn ordered(nodes: &[Node]) -> Vec<(&Node, BTreeSet<usize>)> {
    let places = std::collections::HashMap::<&String, usize>::from_iter(nodes.iter().map(|node| &node.name).zip(0..));
    let mut graph = DiGraphMap::<usize, ()>::new();
    for i in (0..nodes.len()).rev() {
        graph.add_node(i);
    }
    for (i, node) in nodes.iter().enumerate() {
        for from in node.after.iter().filter_map(|name| places.get(name)) {
            graph.add_edge(*from, i, ());
        }
    }
    // A cycle is drawn without its way back.
    let order = toposort(&graph, None).unwrap_or_else(|_| (0..nodes.len()).collect());
    let rows = std::collections::HashMap::<&String, usize>::from_iter(order.iter().map(|i| &nodes[*i].name).zip(0..));
    let row = |(row, i): (usize, &usize)| {
        (
            &nodes[*i],
            nodes[*i].after.iter().filter_map(|name| rows.get(name).copied()).filter(|from| *from < row).collect(),
        )
    };
    order.iter().enumerate().map(row).collect()
}

/// One line for each node, with a rail from it down to the last that it leads to.
pub fn text(nodes: &[Node]) -> String {
    let rows = ordered(nodes);
    let mut last_use = vec![0; rows.len()];
    for (row, (_, after)) in rows.iter().enumerate() {
        for from in after {
            last_use[*from] = row;
        }
    }
    let (mut rails, mut lines) = (Vec::<Option<usize>>::new(), Vec::new());
    for (row, (node, after)) in rows.iter().enumerate() {
        let above = rails.clone();
        lines.extend(
            (row > 0)
                .then(|| (String::from_iter(above.iter().map(|rail| if rail.is_some() { "│ " } else { "  " })), None)),
        );
        for rail in rails.iter_mut() {
            rail.take_if(|from| last_use[*from] == row);
        }
        let own = rails.iter().position(Option::is_none).unwrap_or(rails.len());
        rails.resize(rails.len().max(own + 1), None);
        let feeds = |lane: usize| above.get(lane).copied().flatten().is_some_and(|from| after.contains(&from));
        let joined = Vec::from_iter((0..rails.len()).filter(|lane| *lane == own || feeds(*lane)));
        let (left, right) = (joined.first().copied().unwrap_or(own), joined.last().copied().unwrap_or(own));
        let cell = |lane: usize| {
            let sign = match (feeds(lane), rails[lane].is_some(), lane == left, lane == right) {
                _ if lane == own => '●',
                (true, true, true, _) => '├',
                (true, true, _, true) => '┤',
                (true, true, ..) => '┼',
                (true, false, _, true) => '╯',
                (true, false, ..) => '┴',
                (false, true, ..) => '│',
                (false, false, ..) => {
                    if (left..right).contains(&lane) {
                        '─'
                    } else {
                        ' '
                    }
                }
            };
            [sign, if (left..right).contains(&lane) { '─' } else { ' ' }]
        };
        lines.push(((0..rails.len()).flat_map(cell).collect(), Some(node)));
        rails[own] = (last_use[row] > row).then_some(row);
    }
    let (rails, names) = (rails.len() * 2, nodes.iter().map(|node| node.name.chars().count()).max().unwrap_or(0));
    let line = |(drawing, node): &(String, Option<&&Node>)| match node {
        Some(it) => {
            format!("{drawing:rails$} {:names$}  {}  {}", plain(&it.name), coloured(&it.state, 12), plain(&it.detail))
        }
        None => drawing.clone(),
    };
    Vec::from_iter(lines.iter().map(|it| line(it).trim_end().to_owned())).join("\n")
}

/// From left to right, each node in the column after the last that leads to it.
pub fn svg(nodes: &[Node]) -> String {
    const WIDTH: usize = 240;
    const SHOWN: usize = 28;
    let short = |text: &str| escape(plain(text).chars().take(SHOWN).collect::<String>()).into_owned();
    let (mut places, mut heights) = (Vec::<(usize, usize)>::new(), vec![0; nodes.len()]);
    let (mut arrows, mut boxes) = (String::new(), String::new());
    for (node, after) in ordered(nodes) {
        let column = after.iter().map(|from| places[*from].0 + 1).max().unwrap_or(0);
        let corner = |(column, row): (usize, usize)| (20 + column * (WIDTH + 60), 20 + row * 84);
        let (x, y) = corner((column, heights[column]));
        places.push((column, heights[column]));
        heights[column] += 1;
        for (x0, y0) in after.iter().map(|from| corner(places[*from])).map(|(x0, y0)| (x0 + WIDTH, y0 + 32)) {
            arrows += &format!(
                "<path d='M{x0} {y0} C{} {y0} {} {y1} {x} {y1}' marker-end='url(#tip)'/>\n",
                x0 + 40,
                x - 40,
                y1 = y + 32
            );
        }
        // The classes let a page give it the colours of its theme.
        let (class, colour) = match node.state.to_lowercase().as_str() {
            "succeeded" => ("good", "#1a7f37"),
            "running" => ("busy", "#0969da"),
            "failed" | "killed" | "error" => ("bad", "#cf222e"),
            _ => ("quiet", "#6e7781"),
        };
        boxes += &format!(
            "<g class='node {class}' transform='translate({x} {y})'><title>{}</title><rect width='{WIDTH}' height='64' rx='6' fill='white' stroke='{colour}'/>\
             <rect class='done' x='8' y='52' width='{:.0}' height='5' fill='{colour}'/><text x='8' y='22' font-weight='bold'>{}</text>\
             <text class='state' x='8' y='42' fill='{colour}'>{}</text></g>\n",
            escape(plain(&format!("{}: {}", node.name, node.detail))),
            node.done.clamp(0.0, 1.0) * (WIDTH - 16) as f64,
            short(&node.name),
            short(&format!("{} {}", node.state, node.detail)),
        );
    }
    let (columns, rows) = (heights.iter().filter(|height| **height > 0).count(), heights.iter().max().unwrap_or(&0));
    format!(
        "<svg xmlns='http://www.w3.org/2000/svg' width='{}' height='{}' font-family='monospace' font-size='13'>\n\
         <marker id='tip' markerWidth='8' markerHeight='8' refX='8' refY='4' orient='auto'><path d='M0 0 8 4 0 8z' fill='#6e7781'/></marker>\n\
         <g fill='none' stroke='#6e7781'>\n{arrows}</g>\n{boxes}</svg>",
        columns * (WIDTH + 60),
        20 + rows * 84,
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    fn node(name: &str, after: &[&str]) -> Node {
        let after = after.iter().map(|name| (*name).to_owned()).collect();
        Node { name: name.into(), state: "New".into(), detail: String::new(), done: 0.0, after }
    }

    #[test]
    fn a_diamond_is_drawn_with_two_rails() {
        let drawn = text(&[node("a", &[]), node("b", &["a"]), node("c", &["a"]), node("d", &["b", "c"])]);
        let rails =
            Vec::from_iter(drawn.lines().map(|line| line.chars().take(3).collect::<String>().trim_end().to_owned()));
        assert_eq!(rails, ["●", "│", "├─●", "│ │", "● │", "│ │", "●─╯"]);
    }

    #[test]
    fn a_name_stays_text() {
        let nodes = [node("</text><script>&'\u{1b}[2J\u{ffff}", &["b"]), node("b", &["b"])];
        let picture = svg(&nodes);
        let document = roxmltree::Document::parse(&picture).unwrap();
        assert!(document.descendants().any(|it| it.text() == Some("</text><script>&' [2J ")));
        assert!(!text(&nodes).contains("\u{1b}[2J"));
    }
}
