// The frame of the console: signing in, the navigation, and which view an address names.

import { render } from "preact";
import { useEffect, useErrorBoundary, useState } from "preact/hooks";
import { get, unanswered } from "./lib/api.mjs";
import { html } from "./lib/html.mjs";
import { language, switchLanguage, t } from "./lib/language.mjs";
import { useResource } from "./lib/resource.mjs";
import { href, mayLeave, useRoute } from "./lib/route.mjs";
import { may, session } from "./lib/session.mjs";
import { switchTheme } from "./lib/theme.mjs";
import { Form } from "./parts/actions.mjs";
import { Field, Input } from "./parts/controls.mjs";
import { Empty, Failure, Message, loaded } from "./parts/states.mjs";

/** @typedef {import("./lib/route.mjs").Route} Route */
/** @typedef {() => Promise<{default: (route: Route) => View}>} Module */

/**
 * By the first part of the address. `one` is the view of one item, whose name is the second.
 * @type {Record<string, {label?: string, scope?: Api.KeyScope, all: Module, one?: Module}>}
 */
const SECTIONS = {
  skills: { label: t("Skills"), all: () => import("./skills/list.mjs"), one: () => import("./skills/page.mjs") },
  new: { scope: "edit", all: () => import("./editor/new.mjs") },
  executions: {
    label: t("Executions"),
    all: () => import("./views/executions.mjs"),
    one: () => import("./views/execution.mjs"),
  },
  dashboard: { label: t("Dashboard"), scope: "edit", all: () => import("./views/dashboard.mjs") },
  chat: { label: t("Playground"), all: () => import("./views/chat.mjs") },
  evals: { label: t("Evals"), scope: "edit", all: () => import("./views/evals.mjs") },
  approvals: { label: t("Approvals"), scope: "admin", all: () => import("./views/approvals.mjs") },
  schedules: { label: t("Schedules"), all: () => import("./views/schedules.mjs") },
  keys: { label: t("Keys"), scope: "admin", all: () => import("./views/keys.mjs") },
  audit: { label: t("Audit log"), scope: "admin", all: () => import("./views/audit.mjs") },
};
const brand = html`
  <a class="brand" href="#/skills">
    <img src="web/icon.svg" alt="" />
    Skilldeck
  </a>
`;
const preferences = html`
  <button class="quiet" onClick=${() => mayLeave() && switchLanguage()} lang=${language === "en" ? "zh-CN" : "en"}>
    ${language === "en" ? "中文" : "English"}
  </button>
  <button class="quiet" onClick=${switchTheme}>${t("Light / dark")}</button>
`;

/** @param {{module: Module, route: Route}} props */
function Page({ module, route }) {
  const [crash] = useErrorBoundary((error) => reportError(error));
  const view = useResource(() => module().catch(() => Promise.reject(unanswered())), []);
  useEffect(() => {
    scrollTo(0, 0);
    document.querySelector("main")?.focus({ preventScroll: true });
  }, []);
  return crash
    ? html`
        <${Failure} error=${crash} />
      `
    : loaded(
        view,
        ({ default: Shown }) => html`
          <${Shown} ...${route} />
        `,
      );
}

function Console() {
  const route = useRoute();
  const [name = "skills", item] = route.parts;
  const section = Object.hasOwn(SECTIONS, name) ? SECTIONS[name] : undefined;
  const isOpen = (/** @type {{scope?: Api.KeyScope}} */ { scope }) => may(scope ?? "execute");
  /** @type {Resource<Api.ExecutionPage | null>} */
  const waiting = useResource(
    async () => (may("admin") ? get("executions", { status: "awaiting_approval" }) : null),
    [name],
    10,
  );
  const count = waiting.data?.items.length;
  return html`
    <div class=${route.query.wall ? "frame wall" : "frame"}>
      <button class="skip" onClick=${() => document.querySelector("main")?.focus()}>${t("Skip to the content")}</button>
      <div class="side">
        ${brand}
        <nav aria-label=${t("Sections")}>
          ${Object.entries(SECTIONS).map(
            ([key, own]) =>
              own.label &&
              isOpen(own) &&
              html`
                <a href=${href([key])} aria-current=${key === name ? "page" : undefined}>
                  ${own.label}${
                    key === "approvals" &&
                    !!count &&
                    html`
                      ${" "}
                      <span class="badge warn">${count}</span>
                    `
                  }
                </a>
              `,
          )}
          <a href="docs">${t("API docs")}${" ↗"}</a>
        </nav>
        <footer>
          ${preferences}
          <button class="quiet" title=${session.key?.name} onClick=${() => mayLeave() && session.signOut()}>
            ${t("Sign out")}
          </button>
        </footer>
      </div>
      <main tabindex="-1">
        ${
          !section
            ? html`
                <${Empty} title=${t("There is no such page")} />
              `
            : !isOpen(section)
              ? html`
                  <${Empty} title=${t("Your key does not open this page")}>
                    ${t("An admin can give you one that does.")}
                  <//>
                `
              : html`
                  <${Page}
                    key=${section.one ? `${name}/${item}` : name}
                    module=${(item && section.one) || section.all}
                    route=${route}
                  />
                `
        }
      </main>
    </div>
  `;
}

/** @param {string} token */
async function signIn(token) {
  session.token = token.trim();
  session.signIn(await get("me"));
  render(
    html`
      <${Console} />
    `,
    root,
  );
}

/** @param {{error?: Error}} props */
function SignIn({ error }) {
  const [token, setToken] = useState("");
  return html`
    <main class="sign-in">
      <div class="card">
        <h1>${brand}</h1>
        ${
          error &&
          !token &&
          html`
            <${Failure} error=${error} />
          `
        }
        <${Form} action=${t("Sign in")} onSubmit=${() => signIn(token)} beside=${preferences}>
          <${Field}
            label=${t("Token")}
            hint=${html`
              <${Message} text=${t("Ask an admin for a key, or run `skilldeck token` on the server.")} />
            `}
          >
            <${Input} type="password" required autofocus pattern="[ -~]+" value=${token} onValue=${setToken} />
          <//>
        <//>
      </div>
    </main>
  `;
}

const root = /** @type {HTMLElement} */ (document.getElementById("app"));
const linked = new URLSearchParams(location.hash.slice(1)).get("token");
if (linked) history.replaceState(null, "", "#/skills");
document.documentElement.lang = language;
/** @type {(error?: Error) => void} */
const askForToken = (error) =>
  render(
    html`
      <${SignIn} error=${error} />
    `,
    root,
  );
if (linked ?? session.token) signIn(linked ?? session.token).catch(askForToken);
else askForToken();
