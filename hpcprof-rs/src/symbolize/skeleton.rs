//! Reduces a C++ symbol to its qualified name, by stepping over template arguments and parameters.
//!
//! The demangler knows neither concepts nor the declarations of template parameters that newer
//! compilers write. All of those lie in the parts that are left out here. The grammar is that of the
//! Itanium C++ ABI, section 5.1.

use std::ops::Range;

const MOST_DEPTH: usize = 1000;
/// A type that is called `...`.
const ANY_ARGUMENTS: &str = "I3...E";
const ANY_TYPE: &str = "3...";

struct Reader<'a> {
    symbol: &'a [u8],
    at: usize,
    depth: usize,
    /// In order, and none inside another.
    replaced: Vec<(Range<usize>, &'static str)>,
}

/// `None` if the symbol does not follow the grammar.
type Step = Option<()>;

/// A symbol that the demangler can read, for the same name.
pub fn skeleton(symbol: &str) -> Option<String> {
    let mut reader = Reader { symbol: symbol.as_bytes(), at: 0, depth: 0, replaced: Vec::new() };
    reader.expect("_Z")?;
    reader.thunk_and_name()?;
    let (mut short, mut copied) = (String::new(), 0);
    for (range, replacement) in reader.replaced {
        short.extend([symbol.get(copied..range.start)?, replacement]);
        copied = range.end;
    }
    Some(short + symbol.get(copied..reader.at)? + "v")
}

impl Reader<'_> {
    fn peek(&self) -> [u8; 2] {
        [0, 1].map(|ahead| self.symbol.get(self.at + ahead).copied().unwrap_or(0))
    }

    fn skip(&mut self, bytes: usize) -> Option<&mut Self> {
        self.at = self.at.checked_add(bytes).filter(|&at| at <= self.symbol.len())?;
        Some(self)
    }

    fn eat(&mut self, text: &str) -> bool {
        self.symbol[self.at..].starts_with(text.as_bytes()) && self.skip(text.len()).is_some()
    }

    fn expect(&mut self, text: &str) -> Step {
        self.eat(text).then_some(())
    }

    fn skip_past(&mut self, end: u8) -> Step {
        let length = self.symbol[self.at..].iter().position(|&byte| byte == end)?;
        self.skip(length + 1).map(drop)
    }

    fn number(&mut self) -> Option<usize> {
        let rest = &self.symbol[self.at..];
        let digits = &rest[..rest.iter().take_while(|byte| byte.is_ascii_digit()).count()];
        self.at += digits.len();
        str::from_utf8(digits).ok()?.parse().ok()
    }

    fn list(&mut self, end: &str, item: fn(&mut Self) -> Step) -> Step {
        while !self.eat(end) {
            item(self)?;
        }
        Some(())
    }

    fn nested(&mut self, read: fn(&mut Self) -> Step) -> Step {
        self.depth = Some(self.depth + 1).filter(|&depth| depth <= MOST_DEPTH)?;
        read(self)?;
        self.depth -= 1;
        Some(())
    }

    fn replace(&mut self, replacement: &'static str, read: fn(&mut Self) -> Step) -> Step {
        let (start, earlier) = (self.at, self.replaced.len());
        read(self)?;
        self.replaced.truncate(earlier);
        self.replaced.push((start..self.at, replacement));
        Some(())
    }

    fn thunk_and_name(&mut self) -> Step {
        let offsets = [("Th", 1), ("Tv", 2)].into_iter().find(|it| self.eat(it.0));
        (0..offsets.map_or(0, |it| it.1)).try_for_each(|_| self.skip_past(b'_'))?;
        self.name()
    }

    /// A function with its signature, up to and with the `E` that ends it.
    fn enclosed_function(&mut self) -> Step {
        self.thunk_and_name()?;
        self.replace("E", |it| it.list("E", Self::argument))
    }

    fn name(&mut self) -> Step {
        self.nested(|it| {
            if it.eat("N") {
                while b"rVKROH".contains(&it.peek()[0]) {
                    it.skip(1)?;
                }
                return it.list("E", Self::part_of_name);
            } else if it.eat("Z") {
                it.enclosed_function()?;
                if it.eat("d") {
                    it.skip_past(b'_')?;
                }
                it.expect("s").or_else(|| it.name())?;
                return match it.peek() {
                    [b'_', b'0'..=b'9'] => it.skip(2).map(drop),
                    [b'_', b'_'] => it.skip(2)?.skip_past(b'_'),
                    _ => Some(()),
                };
            }
            it.eat("St");
            it.part_of_name()
        })
    }

    fn identifier(&mut self) -> Step {
        let length = self.number()?;
        self.skip(length).map(drop)
    }

    fn part_of_name(&mut self) -> Step {
        match self.peek() {
            [b'0'..=b'9', _] => self.identifier()?,
            [b'L', _] => self.skip(1)?.identifier()?,
            // The first says that a lambda is in a member's initialiser, the second marks a friend.
            [b'M' | b'F', _] => return self.replace("", |it| it.skip(1).map(drop)),
            [b'S', b'a'..=b'z'] | [b'C' | b'D', b'0'..=b'9'] => self.skip(2).map(drop)?,
            [b'S' | b'T', _] | [b'U', b't'] => self.skip_past(b'_')?,
            [b'C', b'I'] => self.replace("C2", |it| it.skip(3)?.any_type())?,
            [b'D', b't' | b'T'] => self.any_type()?,
            [b'U', b'l'] => {
                self.skip(2)?.replace("vE", |it| it.list("E", Self::argument))?;
                self.skip_past(b'_')?
            }
            [b'c', b'v'] => self.skip(2)?.replace(ANY_TYPE, Self::any_type)?,
            [b'l', b'i'] => self.skip(2)?.identifier()?,
            [b'a'..=b'z', _] => self.skip(2).map(drop)?,
            _ => return None,
        }
        while self.eat("B") {
            self.identifier()?;
        }
        match self.peek() {
            [b'I', _] => self.replace(ANY_ARGUMENTS, |it| it.skip(1)?.list("E", Self::argument)),
            _ => Some(()),
        }
    }

    /// Of a template or a function. It may also be a constraint, or a parameter's declaration.
    fn argument(&mut self) -> Step {
        self.nested(|it| match it.peek() {
            [b'X', _] => it.skip(1)?.list("E", Self::expression),
            [b'L', _] => it.expression(),
            [b'Q', _] => it.skip(1)?.expression(),
            [b'J' | b'I', _] => it.skip(1)?.list("E", Self::argument),
            [b'T', b'y'] => it.skip(2).map(drop),
            [b'T', b'k' | b'n' | b'p'] => it.skip(2)?.argument(),
            [b'T', b't'] => it.skip(2)?.list("E", Self::argument),
            // A reference that ends a function's type qualifies the function.
            [b'R' | b'O', b'E'] => it.skip(1).map(drop),
            _ => it.any_type(),
        })
    }

    fn any_type(&mut self) -> Step {
        self.nested(|it| match it.peek() {
            [b'r' | b'V' | b'K' | b'P' | b'R' | b'O' | b'C' | b'G' | b'Y', _] => {
                it.skip(1)?.any_type()
            }
            [b'u', _] => it.skip(1)?.part_of_name(),
            [b'a'..=b'z', _] => it.skip(1).map(drop),
            [b'U', b'0'..=b'9'] => it.skip(1)?.part_of_name().and_then(|()| it.any_type()),
            [b'F', _] => it.skip(1)?.list("E", Self::argument),
            [b'M', _] => it.skip(1)?.any_type().and_then(|()| it.any_type()),
            [b'A', _] => it.skip(1)?.extent().and_then(|()| it.any_type()),
            [b'D', b'v'] => it.skip(2)?.extent().and_then(|()| it.any_type()),
            [b'D', b'B' | b'U'] => it.skip(2)?.extent(),
            [b'D', b'F'] => it.skip(2)?.number().and_then(|_| it.skip(1).map(drop)),
            [b'D', b'p' | b'o' | b'x' | b'k' | b'K'] | [b'T', b's' | b'u' | b'e'] => {
                it.skip(2)?.any_type()
            }
            [b'D', b'O'] => it.skip(2)?.list("E", Self::expression).and_then(|()| it.any_type()),
            [b'D', b't' | b'T'] => it.skip(2)?.list("E", Self::expression),
            [b'D', _] => it.skip(2).map(drop),
            [b'T', b'L'] => it.skip_past(b'_').and_then(|()| it.skip_past(b'_')),
            _ => it.name(),
        })
    }

    fn extent(&mut self) -> Step {
        self.number();
        self.list("_", Self::expression)
    }

    fn expressions(&mut self, count: usize) -> Step {
        (0..count).try_for_each(|_| self.expression())
    }

    fn expression(&mut self) -> Step {
        self.nested(|it| match it.peek() {
            [b'L', b'_'] => it.skip(3)?.enclosed_function(),
            [b'L', _] => it.skip(1)?.any_type().and_then(|()| it.skip_past(b'E')),
            [b'T' | b'S' | b'0'..=b'9', _] => it.any_type(),
            [b'u', _] => it.skip(1)?.list("E", Self::argument),
            code => it.skip(2)?.operands(&code),
        })
    }

    fn operands(&mut self, operator: &[u8; 2]) -> Step {
        match operator {
            b"tr" => Some(()),
            b"fp" => self.expect("T").or_else(|| self.skip_past(b'_')),
            b"fL" if self.peek()[0].is_ascii_digit() => self.skip_past(b'_'),
            b"fl" | b"fr" => self.skip(2)?.expression(),
            b"fL" | b"fR" => self.skip(2)?.expressions(2),
            b"pp" | b"mm" if self.eat("_") => self.expression(),
            b"ps" | b"ng" | b"ad" | b"de" | b"co" | b"nt" | b"sz" | b"az" | b"te" | b"nx"
            | b"tw" | b"sp" | b"dl" | b"da" | b"aw" | b"sZ" | b"gs" | b"pp" | b"mm" => {
                self.expression()
            }
            b"st" | b"at" | b"ti" | b"dn" => self.any_type(),
            b"on" => self.part_of_name(),
            b"sr" if self.peek()[0].is_ascii_digit() => self.qualified_member(),
            b"sr" | b"dc" | b"sc" | b"cc" | b"rc" => {
                self.any_type().and_then(|()| self.expression())
            }
            b"cl" | b"il" | b"pi" => self.list("E", Self::expression),
            b"tl" => self.any_type().and_then(|()| self.list("E", Self::expression)),
            b"sP" => self.list("E", Self::argument),
            b"cv" => {
                self.any_type()?;
                if self.eat("_") { self.list("E", Self::expression) } else { self.expression() }
            }
            b"nw" | b"na" => {
                self.list("_", Self::expression)?;
                self.any_type()?;
                self.expect("E").or_else(|| self.expression())
            }
            b"rQ" => {
                self.list("_", Self::any_type).and_then(|()| self.list("E", Self::requirement))
            }
            b"rq" => self.list("E", Self::requirement),
            b"qu" | b"dX" => self.expressions(3),
            [b'a'..=b'z', _] => self.expressions(2),
            _ => None,
        }
    }

    /// Clang puts an `E` between the qualifiers and the member, and GCC does not.
    fn qualified_member(&mut self) -> Step {
        while self.peek()[0].is_ascii_digit() {
            self.part_of_name()?;
        }
        if matches!(self.peek(), [b'E', b'0'..=b'9' | b'o']) {
            self.skip(1)?.expression()?;
        }
        Some(())
    }

    fn requirement(&mut self) -> Step {
        match self.peek()[0] {
            b'X' | b'Q' => self.skip(1)?.expression(),
            b'T' | b'R' => self.skip(1)?.any_type(),
            b'N' => self.skip(1).map(drop),
            _ => None,
        }
    }
}
