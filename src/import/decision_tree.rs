//! A tree of tests on a request, from which equal branches are folded away.

use indexmap::{IndexMap, IndexSet};

use super::probe::{Condition, RequestFields};

/// A position in a [`DecisionTree`]. A node's branches always come before it.
pub type NodeId = usize;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum TreeNode {
    Leaf(usize),
    Branch { test: usize, yes: NodeId, no: NodeId },
}

/// Leads each request to a number. Equal subtrees are stored once.
#[derive(Debug, Default)]
pub struct DecisionTree {
    nodes: IndexSet<TreeNode>,
    tests: IndexMap<usize, Condition>,
    pub root: NodeId,
}

impl DecisionTree {
    pub fn leaf(&mut self, value: usize) -> NodeId {
        self.nodes.insert_full(TreeNode::Leaf(value)).0
    }

    pub fn branch(&mut self, test: &Condition, yes: NodeId, no: NodeId) -> NodeId {
        match test.constant {
            Some(true) => yes,
            None if yes != no => {
                let test = self.tests.insert_full(test.identity(), test.clone()).0;
                self.nodes.insert_full(TreeNode::Branch { test, yes, no }).0
            }
            _ => no,
        }
    }

    pub fn decide(&self, request: &RequestFields) -> usize {
        let mut node = self.root;
        loop {
            node = match self.nodes[node] {
                TreeNode::Leaf(value) => return value,
                TreeNode::Branch { test, yes, .. } if self.tests[test].run(request) => yes,
                TreeNode::Branch { no, .. } => no,
            };
        }
    }

    /// The nodes that can be reached from the root, branches first.
    fn reachable(&self) -> impl Iterator<Item = (NodeId, TreeNode)> {
        let mut reached = vec![false; self.root + 1];
        reached[self.root] = true;
        for node in (0..=self.root).rev() {
            if let (true, TreeNode::Branch { yes, no, .. }) = (reached[node], self.nodes[node]) {
                (reached[yes], reached[no]) = (true, true);
            }
        }
        (0..=self.root).filter(move |&node| reached[node]).map(|node| (node, self.nodes[node]))
    }

    pub fn leaves(&self) -> impl Iterator<Item = usize> {
        self.reachable().filter_map(|(_, node)| match node {
            TreeNode::Leaf(value) => Some(value),
            TreeNode::Branch { .. } => None,
        })
    }

    pub fn tests(&self) -> impl Iterator<Item = &Condition> {
        self.reachable().filter_map(|(_, node)| match node {
            TreeNode::Leaf(_) => None,
            TreeNode::Branch { test, .. } => Some(&self.tests[test]),
        })
    }

    /// The tree with its leaves renumbered, and with only the tests that still matter. For a leaf
    /// that gets `None`, any answer will do.
    pub fn project(&self, mut renumber: impl FnMut(usize) -> Option<usize>) -> Self {
        let mut tree = Self::default();
        let mut moved = vec![None; self.root + 1];
        for (id, node) in self.reachable() {
            moved[id] = match node {
                TreeNode::Leaf(value) => renumber(value).map(|value| tree.leaf(value)),
                TreeNode::Branch { test, yes, no } => match (moved[yes], moved[no]) {
                    (Some(yes), Some(no)) => Some(tree.branch(&self.tests[test], yes, no)),
                    (yes, no) => yes.or(no),
                },
            };
        }
        tree.root = moved[self.root].unwrap_or_else(|| tree.leaf(0));
        tree
    }
}
