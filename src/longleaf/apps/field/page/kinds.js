// What differs between the kinds of model. Each script gives:
//   verdict(predictions, rules)     the answer of the API from the ONNX file's outputs for a plant's photos, by the
//                                   rule that `predict` follows. A test holds the two together
//   plural, verb, prompt(classes)   words for the menu, the card's button and the search field, if there is to be one.
//                                   With no `verb`, a person gives no label, and nothing is counted
//   heatMap                         its caption
//   photosAgree                     whether all photos of one plant must have the same label
//   said(label), namesIn(label)     a label in words, and what it counts as
//   sayings(answer), lines(answer)  the card's status, title and advice; and its lines, each with a probability
//   choices(typed, met, classes)    what a person may choose; `met` are the names of the plant and the notebook
//   labelOf(names, classes)         only if several choices can be ticked
//   cells(answer)                   its own cells in the notebook's table
import * as cover from "./kinds/cover.js";
import * as grade from "./kinds/grade.js";
import * as oneName from "./kinds/one-name.js";
import * as severalNames from "./kinds/several-names.js";

export const KINDS = { "one name": oneName, "several names": severalNames, grade, cover };
