//! Shrinks a history to a budget in bytes, and keeps it valid. It does no I/O.
//!
//! Old tool output goes first. If that is not enough, the oldest steps become a summary.

use stratum_kit::text;
use stratum_protocol::message::Message;

use super::history::bytes;

const DROPPED: &str = "[old output dropped to save room]";
/// Less of a result than this tells the model nothing, and the step is summarised instead.
const MIN_RESULT_BYTES: usize = 200;
/// Of each message, in a summary made without a model.
const TRIMMED_BYTES: usize = 160;

pub enum Compaction {
    Done(Vec<Message>),
    NeedsSummary(Plan),
}

pub struct Plan {
    /// What the summary stands for.
    pub dropped: Vec<Message>,
    /// Bytes that it may take.
    pub room: usize,
    requests: Vec<String>,
    kept: Vec<Message>,
}

/// The result fits `budget`, unless the user's latest request alone does not.
/// With `wants_summary`, dropping old output is not taken for enough.
pub fn plan(
    history: &[Message],
    budget: usize,
    keep_rounds: usize,
    wants_summary: bool,
) -> Compaction {
    if bytes(history) <= budget {
        return Compaction::Done(history.into());
    }
    // A history can be cut anywhere but before a result.
    let cuts: Vec<usize> =
        (1..history.len()).filter(|&at| !matches!(history[at], Message::Tool { .. })).collect();
    let is_round = |at: &usize| matches!(history[*at], Message::Assistant { .. });
    let recent =
        cuts.iter().copied().filter(is_round).rev().take(keep_rounds.max(1)).last().unwrap_or(0);

    let mut thinned = history.to_vec();
    thinned[..recent].iter_mut().for_each(drop_output);
    let has_no_steps = !history.iter().any(|message| matches!(message, Message::Assistant { .. }));
    if bytes(&thinned) <= budget && !wants_summary || has_no_steps && history.len() == 1 {
        return Compaction::Done(thinned);
    }

    let latest = history.iter().rposition(|message| matches!(message, Message::User { .. }));
    let cost_of_requests = |cut: usize| {
        bytes(&[Message::Summary {
            requests: requests(history, cut, latest, budget / 4),
            content: String::new(),
        }])
    };
    // A fifth is kept free for the summary.
    let room_after = |cut: usize| (budget - budget / 5).saturating_sub(cost_of_requests(cut));
    let whole = cuts
        .iter()
        .copied()
        .filter(|&cut| cut >= recent)
        .find(|&cut| bytes(&history[cut..]) <= room_after(cut));
    let (cut, kept) = (whole.map(|cut| (cut, history[cut..].to_vec())))
        .or_else(|| {
            cuts.last().and_then(|&cut| Some((cut, squeeze(&history[cut..], room_after(cut))?)))
        })
        .unwrap_or((history.len(), Vec::new()));

    let plan = Plan {
        dropped: history[..cut].into(),
        room: budget.saturating_sub(bytes(&kept) + cost_of_requests(cut)),
        requests: requests(history, cut, latest, budget / 4),
        kept,
    };
    match &plan.dropped[..] {
        // Only the last results were too long.
        [request @ Message::User { .. }] => {
            Compaction::Done([std::slice::from_ref(request), &plan.kept].concat())
        }
        _ if plan.room < MIN_RESULT_BYTES && !wants_summary => Compaction::Done(plan.finish(None)),
        _ => Compaction::NeedsSummary(plan),
    }
}

impl Plan {
    /// Without a summary, the start of each dropped message stands in.
    pub fn finish(self, summary: Option<String>) -> Vec<Message> {
        let content = match summary {
            Some(summary) => text::head(&summary, self.room).into(),
            None => text::tail(&lines(&self.dropped, TRIMMED_BYTES), self.room).into(),
        };
        [Message::Summary { requests: self.requests, content }]
            .into_iter()
            .chain(self.kept)
            .collect()
    }
}

/// The requests before `cut` that stay word for word: the latest always, then the first, then the
/// newest of the others, while they fit in `budget`.
fn requests(history: &[Message], cut: usize, latest: Option<usize>, budget: usize) -> Vec<String> {
    let all: Vec<String> = (history[..cut].iter())
        .flat_map(|message| match message {
            Message::User { content } => vec![content.text().into()],
            Message::Summary { requests, .. } => requests.clone(),
            _ => Vec::new(),
        })
        .collect();
    let must = all.len().checked_sub(1).filter(|_| latest.is_none_or(|latest| latest < cut));
    let mut keep = vec![false; all.len()];
    let mut left = budget;
    for index in must.into_iter().chain((!all.is_empty()).then_some(0)).chain((0..all.len()).rev())
    {
        if Some(index) == must {
            keep[index] = true;
        } else if !keep[index]
            && let Some(rest) = left.checked_sub(all[index].len() + 2)
        {
            (keep[index], left) = (true, rest);
        }
    }
    all.into_iter().zip(keep).filter(|(_, keep)| *keep).map(|(request, _)| request).collect()
}

fn drop_output(message: &mut Message) {
    let has_image = message.images().next().is_some();
    match message {
        Message::Tool { content, .. } if has_image || content.text().len() > MIN_RESULT_BYTES => {
            *content = DROPPED.into()
        }
        Message::Assistant { reasoning: Some(reasoning), .. } => {
            reasoning.text = text::head(&reasoning.text, 40).into()
        }
        _ => {}
    }
}

/// The last step, with its results shortened to fit.
fn squeeze(step: &[Message], budget: usize) -> Option<Vec<Message>> {
    let is_result = |message: &&Message| matches!(message, Message::Tool { .. });
    let output: usize = step.iter().filter(is_result).map(|result| result.content().len()).sum();
    let share = budget
        .checked_sub(bytes(step) - output)?
        .checked_div(step.iter().filter(is_result).count())?;
    let mut step = step.to_vec();
    for message in &mut step {
        if let Message::Tool { content, .. } = message {
            content.set_text(shorten(&content.text(), share));
        }
    }
    (share >= MIN_RESULT_BYTES).then_some(step)
}

fn shorten(whole: &str, limit: usize) -> String {
    const GAP: &str = "\n[... cut to save room ...]\n";
    if whole.len() <= limit {
        return whole.into();
    }
    let half = limit.saturating_sub(GAP.len()) / 2;
    [text::head(whole, half), GAP, text::tail(whole, half)].concat()
}

/// `messages` as plain text of at most `limit` bytes, for a model to summarise.
pub fn render(messages: &[Message], limit: usize) -> String {
    let halves = std::iter::successors(Some(limit), |each| {
        Some(each / 2).filter(|&each| each >= TRIMMED_BYTES)
    });
    let fitting = halves.map(|each| lines(messages, each)).find(|text| text.len() <= limit);
    fitting.unwrap_or_else(|| shorten(&lines(messages, TRIMMED_BYTES), limit))
}

fn lines(messages: &[Message], each: usize) -> String {
    let mut lines = Vec::new();
    for message in messages {
        let content = shorten(&message.content(), each);
        match message {
            Message::Summary { content, .. } => lines.push(format!("Earlier: {content}")),
            _ if content.is_empty() => {}
            Message::User { .. } | Message::Note { .. } => lines.push(format!("User: {content}")),
            Message::Recalled { .. } => {}
            Message::Assistant { .. } => lines.push(format!("Assistant: {content}")),
            Message::Tool { .. } => lines.push(format!("Result: {content}")),
        }
        lines.extend(
            message
                .calls()
                .iter()
                .map(|call| format!("Call: {} {}", call.name, shorten(&call.arguments, each))),
        );
    }
    lines.join("\n")
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;
    use stratum_protocol::message::ToolCall;

    use super::*;
    use crate::history::repair;

    /// The words around the requests in a summary.
    const SUMMARY_FRAME: usize = 130;

    fn filler() -> impl Strategy<Value = String> {
        prop_oneof![1..20usize, 1..300usize, 1..3000usize].prop_map(|len| "é a".repeat(len))
    }

    fn exchange() -> impl Strategy<Value = Vec<Message>> {
        let calls = prop::collection::vec((filler(), filler()), 1..4).prop_map(|pairs| {
            let call = |(text, _): &(String, String)| ToolCall {
                name: "t".into(),
                arguments: format!(r#"{{"a":"{text}"}}"#),
                ..ToolCall::default()
            };
            let calls: Vec<_> = pairs.iter().map(call).collect();
            let results: Vec<_> = calls
                .iter()
                .zip(pairs)
                .map(|(call, (_, output))| Message::result(call, output, false))
                .collect();
            [vec![Message::Assistant { content: String::new(), calls, reasoning: None }], results]
                .concat()
        });
        let answer = (filler(), filler())
            .prop_map(|(answer, content)| vec![Message::answer(answer), Message::user(content)]);
        prop_oneof![4 => calls, 1 => answer, 1 => filler().prop_map(|content| vec![Message::Note { content }])]
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn compacting_again_and_again_stays_valid_fits_and_keeps_the_request(
            mut request in filler(),
            rounds in prop::collection::vec((prop::collection::vec(exchange(), 0..12), 500..40_000usize, prop::option::of(filler())), 1..4),
            keep_rounds in 0..8usize,
        ) {
            let mut history = vec![Message::user(request.clone())];
            for (more, budget, summary) in rounds {
                for message in more.concat() {
                    if let Message::User { content } = &message {
                        request = content.text().into();
                    }
                    history.push(message);
                }
                history = match plan(&repair(history), budget, keep_rounds, false) {
                    Compaction::Done(history) => history,
                    Compaction::NeedsSummary(plan) => {
                        prop_assert!(render(&plan.dropped, budget).len() <= budget);
                        plan.finish(summary)
                    }
                };
                prop_assert_eq!(&repair(history.clone()), &history);
                prop_assert!(bytes(&history) <= budget.max(request.len() + budget / 4 + SUMMARY_FRAME));
                prop_assert!(bytes(&history) <= budget || request.len() + SUMMARY_FRAME > budget * 3 / 4);
                prop_assert!(history.iter().any(|message| match message {
                    Message::User { content } => content.text() == request,
                    Message::Summary { requests, .. } => requests.last() == Some(&request),
                    _ => false,
                }), "the request is gone");
            }
        }
    }
}
