// The card that waits for the user: an approval, a plan or a form.

import type * as acp from "@agentclientprotocol/sdk";
import type { JSX } from "preact";
import { useState } from "preact/hooks";
import { Contents } from "./call";
import { exact } from "./code";
import { OuterLink } from "./markdown";
import type { Field, FormRequest, Question } from "./session";

type Answer = (result: object) => void;

/** It never takes the focus, so that a key meant for the draft approves nothing. */
export function QuestionCard({ question, answer }: { question: Question; answer: Answer }): JSX.Element {
  return (
    <section class="card question" aria-label="Question">
      {question.kind === "form" ? (
        <Form request={question.request} answer={answer} />
      ) : (
        <Permission request={question.request} answer={answer} />
      )}
    </section>
  );
}

function Permission({
  request: { toolCall, options },
  answer,
}: {
  request: acp.RequestPermissionRequest;
  answer: Answer;
}): JSX.Element {
  const [comment, setComment] = useState("");
  const select = (optionId: string): void =>
    answer({ outcome: { outcome: "selected", optionId }, _meta: { stratum: { comment: comment.trim() || null } } });
  return (
    <>
      <h2>{exact(toolCall.title ?? "")}</h2>
      <div class="detail">
        <Contents contents={toolCall.content ?? []} />
      </div>
      {toolCall.kind && (
        <input
          aria-label="Comment"
          placeholder="If not, say what to do instead"
          value={comment}
          onInput={(event) => setComment(event.currentTarget.value)}
        />
      )}
      <div class="buttons">
        {options.map(({ optionId, name, kind }, index) => (
          <button
            class={index === 0 ? "primary" : ""}
            disabled={comment.trim() !== "" && kind !== "reject_once"}
            onClick={() => select(optionId)}
          >
            {name}
          </button>
        ))}
      </div>
    </>
  );
}

function Form({
  request: { message, url, requestedSchema },
  answer,
}: {
  request: FormRequest;
  answer: Answer;
}): JSX.Element {
  const fields = Object.entries(requestedSchema?.properties ?? {});
  const submit = (event: JSX.TargetedSubmitEvent<HTMLFormElement>): void => {
    event.preventDefault();
    const data = new FormData(event.currentTarget);
    answer({
      action: "accept",
      content: Object.fromEntries(fields.map(([name, field]) => [name, valueOf(field, data.getAll(name))])),
    });
  };
  return (
    <form onSubmit={submit}>
      <h2>{exact(message)}</h2>
      {url && <OuterLink href={url}>Open the page</OuterLink>}
      {fields.map(([name, field]) => (
        <label>
          {field.title ?? name} <small>{field.description}</small>
          <Input name={name} field={field} required={requestedSchema?.required?.includes(name) ?? false} />
        </label>
      ))}
      <div class="buttons">
        <button class="primary">Send</button>
        <button type="button" onClick={() => answer({ action: "decline" })}>
          Decline
        </button>
      </div>
    </form>
  );
}

function Input({ name, field, required }: { name: string; field: Field; required: boolean }): JSX.Element {
  if (field.type === "boolean") return <input type="checkbox" name={name} defaultChecked={field.default === true} />;
  if (field._meta?.stratum?.isSecret) return <input type="password" name={name} required autocomplete="off" />;
  const { enum: plain, oneOf, anyOf } = field.items ?? field;
  const choices = oneOf ?? anyOf ?? plain?.map((value) => ({ const: value, title: value }));
  if (choices) {
    return (
      <select name={name} required={required} multiple={field.type === "array"}>
        {field.type !== "array" && <option />}
        {choices.map((choice) => (
          <option value={choice.const} selected={[field.default].flat().includes(choice.const)}>
            {choice.title ?? choice.const}
          </option>
        ))}
      </select>
    );
  }
  const limits = { type: "number", min: field.minimum, max: field.maximum, step: field.type === "integer" ? 1 : "any" };
  return (
    <input
      name={name}
      required={required}
      defaultValue={String(field.default ?? "")}
      {...(field.type === "string" ? {} : limits)}
    />
  );
}

function valueOf({ type }: Field, values: FormDataEntryValue[]): unknown {
  if (type === "boolean") return values.length > 0;
  if (type === "array") return values;
  if (!values[0]) return undefined;
  return type === "string" ? values[0] : Number(values[0]);
}
