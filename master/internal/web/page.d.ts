// The types that the page's JSDoc names. Those under `api` are what it reads of the documents in openapi.yaml.

/** What may stand in an element. What is empty is left out. */
type Child = Node | string | number | false | null | undefined | Child[];

/** The element that a name such as "a.primary" makes. */
type ElementOf<Kind extends string> = HTMLElementTagNameMap[(Kind extends `${infer Tag}.${string}` ? Tag : Kind) & keyof HTMLElementTagNameMap];

type Query = Record<string, string | number | boolean | undefined>;

/** What a screen is given. */
interface Visit {
  /** It ends when the screen is left. */
  signal: AbortSignal;
  /** What the address names after its section, such as a job's ID. */
  name: string;
  operator: api.Operator;
  /** What the operator can do with the fleet. */
  allowed: string[];
}

declare namespace api {
  interface Operator { name: string; full_name?: string; admin: boolean; needs_review?: boolean; rules: { overrides?: boolean }[] }
  interface Session { id: string; operator: string; kind: string; created: string; expires: string; address?: string; parent?: string; current?: boolean }
  interface Hold { operator: string; since: string; reason: string }
  interface Node {
    id: string; roles: string[]; connected: boolean; cluster: string; env?: string; version: string; enrolled: string;
    hold?: Hold; clones?: { address: string }[]; grains: Record<string, unknown>;
  }
  interface Key { id: string; roles: string[]; cluster: string; key: string }
  interface Drift { status: string; job?: string; time?: string; count?: number; states?: string[]; results?: unknown; comment?: string }
  interface Migration {
    name: string; one_off: boolean; hooks: string[]; tgt?: string; disruptive?: boolean; skipped?: boolean; description?: string;
    nodes: Record<string, { status: string; hooks?: string[]; run?: string }>;
  }
  interface AuditEntry {
    sequence: number; time: string; who: string; call: string; request: string; nodes: string[]; allowed: boolean;
    started?: string; refusal?: string; approved_by?: string[];
  }
  interface Outcome { status: string; return?: unknown; duration_ms?: number; comment?: string; reason?: string; late?: Outcome }
  interface Group {
    nodes: string[]; function?: string; id?: string; name?: unknown; result?: unknown; comment?: unknown; changes?: unknown; warnings?: unknown;
    unpredictable?: boolean; differs_unseen?: boolean; status?: string; return?: unknown;
  }
  interface JobBase { job: string; function: string; arguments?: string; target: string; started: string; operator?: string; run?: string }
  interface JobSummary extends JobBase { counts: Record<string, number>; node_status?: string }
  interface Job extends JobBase { review?: string; reviewed?: string; nodes: Record<string, Outcome>; groups?: Group[] }
  interface RunSummary {
    run: string; status: string; plan: string; cluster: string; started: string; ended?: string;
    test?: boolean; release?: string; limit?: string; operator?: string;
  }
  interface Run extends RunSummary {
    reason?: string; gate?: string; skipped?: string[]; migrations?: string[]; review?: string; reviewed?: string; steps: Step[];
    trees?: { env: string; pillar_env: string; commits: { tree: string; remote: string; commit: string }[] }[]; kubernetes?: Kubernetes;
  }
  interface Kubernetes { versions: Record<string, { current: string; wanted: string }>; addons: string[]; unmanaged_pods: { pod: string; node: string }[] }
  interface Step { id: string; kind: string; status: string; comment?: string; started?: string; ended?: string; return?: unknown; nodes: Record<string, Part> }
  interface Part { status: string; step?: string; comment?: string; changes?: string[]; rolled_back?: boolean }
  interface RunLine { time: string; text: string; failure?: boolean; step?: string; node?: string }
  interface ReviewSummary {
    review: string; kind: string; status: string; reason?: string; operator: string; started: string; expires: string; node_count: number;
    function?: string; arguments?: string; plan?: string; target?: string; approved_by: string[]; applied?: string; applied_by?: string;
  }
  interface Review extends ReviewSummary {
    nodes: string[]; groups: Group[]; overrides?: string[]; run?: Run; warnings?: string[];
    disruptions?: { action: string; node: string; if_needed?: boolean; deletes?: boolean }[];
  }
}
