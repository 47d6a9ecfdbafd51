//! Okapi BM25 over a fixed set of documents.

use std::collections::{BTreeSet, HashMap};

const K1: f32 = 1.2;
const B: f32 = 0.75;

pub struct Bm25 {
    documents: usize,
    /// For each term: the documents that have it, and what it adds to each one's score.
    postings: HashMap<String, Vec<(usize, f32)>>,
}

impl Bm25 {
    pub fn new(documents: impl Iterator<Item = Vec<String>>) -> Self {
        let mut postings: HashMap<String, Vec<(usize, f32)>> = HashMap::new();
        let mut lengths = Vec::new();
        for (document, terms) in documents.enumerate() {
            lengths.push(terms.len() as f32);
            for term in terms {
                let posting = postings.entry(term).or_default();
                match posting.last_mut().filter(|(last, _)| *last == document) {
                    Some((_, count)) => *count += 1.0,
                    None => posting.push((document, 1.0)),
                }
            }
        }
        let total = lengths.len() as f32;
        let mean_length = lengths.iter().sum::<f32>() / total;
        for posting in postings.values_mut() {
            let having = posting.len() as f32;
            let rarity = (1.0 + (total - having + 0.5) / (having + 0.5)).ln();
            for (document, count) in posting {
                *count =
                    rarity * *count * (K1 + 1.0) / (*count + K1 * (1.0 - B + B * lengths[*document] / mean_length));
            }
        }
        Self { documents: lengths.len(), postings }
    }

    pub fn scores(&self, query: &[String]) -> Vec<f32> {
        let mut scores = vec![0.0; self.documents];
        // In a fixed order, so that the sums round the same way in every run.
        for posting in query.iter().collect::<BTreeSet<_>>().into_iter().filter_map(|term| self.postings.get(term)) {
            posting.iter().for_each(|&(document, weight)| scores[document] += weight);
        }
        scores
    }
}
