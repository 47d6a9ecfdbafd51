// Who is signed in.

const SCOPES = ["execute", "edit", "admin"];

export const session = {
  token: localStorage.getItem("token") ?? "",
  key: /** @type {Api.Key | undefined} */ (undefined),

  /** @param {Api.Key} key */
  signIn(key) {
    this.key = key;
    localStorage.setItem("token", this.token);
  },

  signOut() {
    localStorage.removeItem("token");
    location.reload();
  },
};

/**
 * Only for what is shown. The server decides what is allowed.
 * @type {(scope: Api.KeyScope) => boolean}
 */
export const may = (scope) => SCOPES.indexOf(session.key?.scope ?? "") >= SCOPES.indexOf(scope);
