// Markdown as elements. No HTML string is ever made, so markup in a reply stays text.

import { lexer, type MarkedToken, type Token, type Tokens } from "marked";
import { Component, type ComponentChild, h, type JSX } from "preact";
import { Code } from "./code";

export function Markdown({ text }: { text: string }): JSX.Element {
  return (
    <div class="markdown">
      {(lexer(text) as MarkedToken[]).map((token) => (
        <Block token={token} />
      ))}
    </div>
  );
}

/** While a reply grows, only its last block is drawn again. */
class Block extends Component<{ token: MarkedToken }> {
  override shouldComponentUpdate({ token }: { token: MarkedToken }): boolean {
    return token.raw !== this.props.token.raw;
  }

  render({ token }: { token: MarkedToken }): ComponentChild {
    return one(token);
  }
}

export function OuterLink({ href, children }: { href: string; children: ComponentChild }): JSX.Element {
  const isSafe = /^(https?:\/\/|mailto:)/i.test(href);
  return isSafe ? (
    <a href={href} title={href} target="_blank" rel="noopener noreferrer">
      {children}
    </a>
  ) : (
    <>{children}</>
  );
}

function all(tokens: Token[] = []): ComponentChild[] {
  return (tokens as MarkedToken[]).map(one);
}

function one(token: MarkedToken): ComponentChild {
  switch (token.type) {
    case "space":
      return null;
    case "code":
      return <Code text={token.text} language={token.lang} />;
    case "codespan":
      return <code>{token.text}</code>;
    case "heading":
      return <p class="heading">{all(token.tokens)}</p>;
    case "paragraph":
      return <p>{all(token.tokens)}</p>;
    case "blockquote":
    case "strong":
    case "em":
    case "del":
      return h(token.type, null, all(token.tokens));
    case "br":
    case "hr":
      return h(token.type, null);
    case "list":
      return token.ordered ? (
        <ol start={token.start || 1}>{token.items.map(item)}</ol>
      ) : (
        <ul>{token.items.map(item)}</ul>
      );
    case "table":
      return table(token);
    case "link":
      return <OuterLink href={token.href}>{all(token.tokens)}</OuterLink>;
    // Loading an image would send its address, and so whatever a model put in it.
    case "image":
      return <OuterLink href={token.href}>{token.text || token.href}</OuterLink>;
    case "text":
      return token.tokens ? all(token.tokens) : token.text;
    case "escape":
      return token.text;
    default:
      return token.raw;
  }
}

function item({ task, checked, tokens }: Tokens.ListItem): JSX.Element {
  return (
    <li>
      {task && (checked ? "☑ " : "☐ ")}
      {all(tokens)}
    </li>
  );
}

function table({ header, rows }: Tokens.Table): JSX.Element {
  return (
    <table>
      <thead>
        <tr>
          {header.map((cell) => (
            <th>{all(cell.tokens)}</th>
          ))}
        </tr>
      </thead>
      <tbody>
        {rows.map((row) => (
          <tr>
            {row.map((cell) => (
              <td>{all(cell.tokens)}</td>
            ))}
          </tr>
        ))}
      </tbody>
    </table>
  );
}
