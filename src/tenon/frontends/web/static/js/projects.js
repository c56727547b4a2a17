// Short names for the projects' folders.
import { listVersion, useData } from "./api.js";
import { shortName } from "./format.js";

/** Gives a function from a folder to a name that no other project with a conversation, nor any of `more`, has. */
export function useProjectName(more = []) {
  const { projects = [] } = useData("/folders", listVersion.use()).data ?? {};
  return (folder) => shortName(folder, [...projects.map(([path]) => path), ...more]);
}
