import js from "@eslint/js";
import globals from "globals";

export default [
  js.configs.recommended,
  { ignores: ["page.js"], languageOptions: { globals: globals.node } },
  // The console's own script, which is piped in under this name.
  { files: ["page.js"], languageOptions: { globals: globals.browser, sourceType: "script" } },
];
