//! Fits a pull request's discussion into the briefing.

use super::fitting::Fitting;
use crate::agent::prompts::quote_lines;
use crate::domain::text::one_line;
use crate::domain::{Context, DiscussionComment, OmittedComments};

/// Bots get no more than this even when there is room, since every request pays for it.
const MAX_BOT_BYTES: usize = 6000;

/// Whole comments within `max_bytes`: people's and then bots', each newest first.
///
/// A last line counts those that are left out. It is there even if `max_bytes` is too small for it.
pub fn render(context: &Context, max_bytes: usize) -> String {
    let whole = select(context, usize::MAX);
    if whole.len() <= max_bytes {
        return whole;
    }
    let longest_closing_line = select(context, 0).len();
    select(context, max_bytes.saturating_sub(longest_closing_line))
}

/// The comments that fit in `room`, followed by the closing line.
fn select(context: &Context, room: usize) -> String {
    let (bots, people): (Vec<_>, Vec<_>) = context.discussion.iter().rev().partition(|remark| remark.is_bot);
    let people = Fitting::of(people.into_iter().map(entry), room);
    let bot_room = if people.left_out > 0 { 0 } else { (room - people.text.len()).min(MAX_BOT_BYTES) };
    let bots = Fitting::of(bots.into_iter().map(entry), bot_room);

    let mut omitted = context.omitted_remarks;
    omitted.people += people.left_out;
    omitted.bots += bots.left_out;
    [people.text, bots.text, closing_line(omitted)].concat()
}

fn entry(remark: &DiscussionComment) -> String {
    let about = remark.about.as_ref().map(|about| format!(" ({})", one_line(about))).unwrap_or_default();
    format!("From {}{about}:\n{}", one_line(&remark.author), quote_lines(&remark.body))
}

fn closing_line(omitted: OmittedComments) -> String {
    if omitted == OmittedComments::default() {
        return String::new();
    }
    let OmittedComments { people, bots, unfetched } = omitted;
    let older = match unfetched {
        0 => String::new(),
        _ => format!(", and {unfetched} older ones that were not fetched"),
    };
    format!("Comments left out: {people} by people, {bots} by bots{older}.\n")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn context(comments: &[(&str, &str)]) -> Context {
        let remark = |(author, body): &(&str, &str)| DiscussionComment {
            author: (*author).to_owned(),
            is_bot: author.ends_with("[bot]"),
            about: None,
            body: (*body).to_owned(),
        };
        Context { discussion: comments.iter().map(remark).collect(), ..Context::default() }
    }

    #[test]
    fn people_come_before_bots_and_the_newest_first() {
        let context =
            context(&[("ann", "One."), ("ci[bot]", "Two."), ("bob", "Three."), ("ci[bot]", "Four.")]);
        let expected =
            "From bob:\n| Three.\nFrom ann:\n| One.\nFrom ci[bot]:\n| Four.\nFrom ci[bot]:\n| Two.\n";

        assert_eq!(render(&context, usize::MAX), expected);
        assert_eq!(render(&context, expected.len()), expected);
        assert_eq!(render(&Context::default(), 0), "");
    }

    #[test]
    fn no_bot_is_shown_while_a_person_is_left_out() {
        let mut context =
            context(&[("ann", "Add a test."), ("bob", &"Long. ".repeat(100)), ("ci[bot]", "Ok.")]);
        context.omitted_remarks = OmittedComments { people: 2, bots: 5, unfetched: 300 };

        assert_eq!(
            render(&context, 400),
            "From ann:\n| Add a test.\n\
             Comments left out: 3 by people, 6 by bots, and 300 older ones that were not fetched.\n"
        );
    }

    #[test]
    fn at_every_size_each_comment_is_whole_or_counted() {
        let context = context(&[("ann", "Ça va. End."); 12]);

        for max_bytes in 50..400 {
            let text = render(&context, max_bytes);

            let shown = text.matches("From ann:\n| Ça va. End.\n").count();
            assert!(text.len() <= max_bytes && text.matches("From").count() == shown, "{text}");
            assert!(shown == 12 || text.contains(&format!(": {} by people", 12 - shown)), "{text}");
        }
    }
}
