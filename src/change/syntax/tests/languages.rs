//! The forms of definition in each language.

use insta::assert_snapshot;
use tree_sitter::Query;

use super::*;

#[test]
fn every_query_compiles() {
    for extension in ["rs", "py", "js", "ts", "tsx", "go", "java", "c", "cpp", "cs", "rb", "php"] {
        let language = Language::of(&RepoPath::new(format!("a.{extension}")), "").unwrap();
        assert_eq!(Query::new(&language.grammar(), language.query_source()).err(), None, "{language:?}");
    }
}

#[test]
fn rust() {
    let text = "//! About the file.
/// A stack.
#[derive(Debug)]

struct Stack<T>(Vec<T>);
impl<T> fmt::Display for &a::Stack<T> {
    #[inline] // hot
    fn fmt(&self) {
        let show = |x| x;
    }
}
// Set apart.

trait Push {
    fn push(&self);
}
mod tests {
    fn works() {}
}
macro_rules! twice { () => {} }
";
    assert_snapshot!(outline("a.rs", text), @r"
    2-5 Type Stack
    7-10 Method Stack::fmt
    9 Function Stack::fmt::show
    14-16 Type Push
    15 Method Push::push
    18 Function tests::works
    20 Function twice
    ");
}

#[test]
fn python() {
    let text = "# Cached.
@cache(
    size=1)
async def load():
    def inner():
        pass
    # The end of load.
class Parser:
    @property
    def next(self): ...
    class Error(Exception): ...
double = lambda x: 2 * x
type Pair[T] = tuple[T, T]
";
    assert_snapshot!(outline("a.py", text), @r"
    1-7 Function load
    5-6 Function load.inner
    8-11 Class Parser
    9-10 Method Parser.next
    11 Class Parser.Error
    12 Function double
    13 Type Pair
    ");
}

#[test]
fn javascript() {
    let text = "/** Loads. */
export const load = async () => {
  items.map((item) => item);
};
class Cart {
  #total() {}
  onClick = () => {};
}
const api = {
  get() {},
  'put': function () {},
};
Cart.prototype.empty = function () {};
const Row = React.memo((props) => <tr />);
export default function () {}
";
    assert_snapshot!(outline("a.jsx", text), @r"
    1-4 Function load
    5-8 Class Cart
    6 Method Cart.#total
    7 Method Cart.onClick
    10 Method api.get
    11 Method api.put
    13 Method Cart.prototype.empty
    14 Function Row
    15 Function default
    ");
}

#[test]
fn typescript() {
    let text = "@Component({})
export abstract class View {
  @Input()
  draw(): void {}
  abstract size(): number;
}
export function parse(a: string): void;
export function parse(a: unknown) {}
namespace Shapes {
  interface Box { width(): number }
  type Id = string;
  enum Kind { A }
}
";
    assert_snapshot!(outline("a.ts", text), @r"
    1-6 Class View
    3-4 Method View.draw
    5 Method View.size
    7 Function parse
    8 Function parse
    10 Type Shapes.Box
    11 Type Shapes.Id
    12 Type Shapes.Kind
    ");
    assert_eq!(outline("a.tsx", "const App = (p: Props) => <a>{p.x}</a>;"), "1 Function App\n");
}

#[test]
fn go() {
    let text = "package a
// Stack holds things.
type Stack[T any] struct{}
type (
\t// ID names one.
\tID = string
)
func (s *Stack[T]) Push(v T) {
\tgrow := func() {}
}
func (ID) String() string { return \"\" }
var hook = func() {}
";
    assert_snapshot!(outline("a.go", text), @r"
    2-3 Type Stack
    5-6 Type ID
    8-10 Method Stack.Push
    9 Function Stack.Push.grow
    11 Method ID.String
    12 Function hook
    ");
}

#[test]
fn java() {
    let text = "/** A cart. */
@Entity
class Cart {
  Cart() {}
  @Override
  void add(int a) {}
  void add(String a) {}
  record Line(int a) {}
  enum State {
    OPEN { void close() {} }
  }
  Runnable hook = () -> {};
}
";
    assert_snapshot!(outline("Cart.java", text), @r"
    1-13 Class Cart
    4 Method Cart.Cart
    5-6 Method Cart.add
    7 Method Cart.add
    8 Class Cart.Line
    9-11 Type Cart.State
    10 Method Cart.State.OPEN.close
    12 Method Cart.hook
    ");
}

#[test]
fn c() {
    let text = "/* Copies. */
static char **
copy(char *a) {
  struct point p;
}
typedef struct point {
  int x;
} point_t;
typedef int (*compare)(int);
#define MAX(a, b) a
enum color { RED };
int declared(void);
";
    assert_snapshot!(outline("a.c", text), @r"
    1-5 Function copy
    6-8 Type point_t
    9 Type compare
    10 Function MAX
    11 Type color
    ");
}

#[test]
fn cpp() {
    let text = "namespace net {
// A pool.
template <class T>
class Pool {
  ~Pool() {}
  operator bool() const { return true; }
  int operator()(int a) { return a; }
};
template <class T>
T &Pool<T>::take() {
  auto make = [] {};
}
bool operator<(A a, A b) { return true; }
using Id = int;
}
";
    assert_snapshot!(outline("a.h", text), @r"
    2-8 Class net::Pool
    5 Method net::Pool::~Pool
    6 Method net::Pool::operator bool
    7 Method net::Pool::operator()
    9-12 Method net::Pool::take
    11 Function net::Pool::take::make
    13 Function net::operator<
    14 Type net::Id
    ");
}

#[test]
fn csharp() {
    let text = "namespace Shop;
/// <summary>A cart.</summary>
[Serializable]
class Cart {
  ~Cart() {}
  public int Count { get; set; }
  public int Total => 1;
  public int Size { get { return 1; } set { } }
  public static Cart operator +(Cart a, Cart b) => a;
  void Add() {
    int Local() => 1;
    Action run = () => {};
  }
}
interface ICart { }
";
    assert_snapshot!(outline("a.cs", text), @r"
    2-14 Class Cart
    5 Method Cart.~Cart
    7 Method Cart.Total
    8 Method Cart.Size
    9 Method Cart.operator +
    10-13 Method Cart.Add
    11 Function Cart.Add.Local
    12 Function Cart.Add.run
    15 Type ICart
    ");
}

#[test]
fn ruby() {
    let text = "module Shop
  # A cart.
  class Cart < Base
    def self.build; end
    def <<(item)
    end
    def total=(value); end
    define_method(:empty?) { true }
  end
end
double = ->(x) { x }
";
    assert_snapshot!(outline("a.rb", text), @r"
    1-10 Class Shop
    2-9 Class Shop.Cart
    4 Method Shop.Cart.build
    5-6 Method Shop.Cart.<<
    7 Method Shop.Cart.total=
    8 Method Shop.Cart.empty?
    11 Function double
    ");
}

#[test]
fn php() {
    let text = "<?php
/** A cart. */
#[Entity]
class Cart {
  public function add() {
    $check = fn($a) => $a;
  }
}
trait Counts { }
function total() { }
";
    assert_snapshot!(outline("a.php", text), @r"
    2-8 Class Cart
    5-7 Method Cart::add
    6 Function Cart::add::$check
    9 Class Counts
    10 Function total
    ");
}
