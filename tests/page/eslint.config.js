import js from "@eslint/js";

export default [
  js.configs.recommended,
  {
    rules: {
      // The type checker knows the globals of the browser and of Node.js, and reports any other.
      "no-undef": "off",
      "eqeqeq": "error",
      "max-len": ["error", 120],
      "no-eval": "error",
      "prefer-const": "error",
      "no-restricted-properties": [
        "error",
        ...["innerHTML", "outerHTML", "insertAdjacentHTML"].map((property) => ({ property, message: "Use text." })),
      ],
    },
  },
];
