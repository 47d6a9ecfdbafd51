type View = import("preact").ComponentChildren;
/** Any JSON value. */
type Json = any;
type Fields = Record<string, Json>;
/** A JSON Schema. */
type Schema = Fields;
type Change<T> = (value: T) => void;
/** What a control shows, and where its changes go. */
type Bound = { value: Json; onValue: Change<Json> };
/** Passed on to the element. */
type Attributes = Record<string, unknown>;
type Query = Record<string, string | number | boolean | null | undefined>;
type Resource<T> = { data: T | undefined; error: Error | undefined; reload: () => Promise<void> };

interface JSON {
  rawJSON?: (text: string) => unknown;
  isRawJSON?: (value: unknown) => boolean;
}
