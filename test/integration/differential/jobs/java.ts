import { readFileSync } from "node:fs";
import { ALLOW_CACHES, ALLOW_REGISTRY, type Exclusion, type Job } from "../job.js";
import { gradle, maven } from "./tools.js";

const SOURCES = {
  ".gitignore": "target\nbuild\n.gradle\n",
  "src/main/java/App.java": 'public class App { static String text() { return "hello"; } }\n',
  "src/test/java/AppTest.java":
    'public class AppTest { @org.junit.Test public void greets() { org.junit.Assert.assertEquals("hello", App.text()); } }\n',
};

const MAVEN_PROJECT = { ...SOURCES, "pom.xml": readFileSync(new URL("pom.xml", import.meta.url), "utf8") };
const MAVEN_REPORTS: Exclusion[] = [
  { paths: /^app\/target\/surefire-reports\/.*AppTest\.(txt|xml)$/, because: "Test reports hold durations." },
];

const GRADLE_PROJECT = {
  ...SOURCES,
  "settings.gradle": 'rootProject.name = "app"\n',
  "build.gradle": `plugins { id "java" }
repositories { maven { url = companyRepository; allowInsecureProtocol = true } }
dependencies { testImplementation "junit:junit:4.13.2" }
`,
};
const GRADLE_STATE: Exclusion[] = [
  {
    paths: /^app\/build\/(reports|test-results)\/.*\.(html|xml|bin)$/,
    because: "Test reports hold times and durations.",
  },
  {
    paths: /^app\/\.gradle\/.*\.(bin|lock|properties)$/,
    because: "Gradle's task history and locks hold times and process ids.",
  },
  {
    paths: /^app\/\.gradle\/file-system\.probe$/,
    names: true,
    because:
      "Gradle writes it only if it watches files, which it does not below a tmpfs such as the sandbox's root.",
  },
];

export const JAVA_JOBS: Job[] = [
  {
    name: "Maven fetches from the mirror in ~/.m2/settings.xml, tests and installs",
    tools: [maven],
    files: MAVEN_PROJECT,
    script: "mvn --batch-mode install",
    flags: ALLOW_REGISTRY,
    exclusions: MAVEN_REPORTS,
  },
  {
    name: "Maven builds offline from the user's repository",
    tools: [maven],
    files: MAVEN_PROJECT,
    setup: "mvn --batch-mode --quiet clean test",
    script: "mvn --batch-mode --offline clean test",
    flags: ALLOW_CACHES,
    exclusions: MAVEN_REPORTS,
  },
  {
    name: "Gradle fetches from the repository in ~/.gradle/gradle.properties, and builds with its daemon",
    tools: [gradle],
    files: GRADLE_PROJECT,
    script: "gradle build",
    flags: ALLOW_REGISTRY,
    exclusions: GRADLE_STATE,
  },
  {
    name: "Gradle continues offline from the user's cache",
    tools: [gradle],
    files: GRADLE_PROJECT,
    setup: "gradle --quiet testClasses; gradle --stop",
    script:
      "echo 'class MoreTest { org.junit.Test test; }' > src/test/java/MoreTest.java; gradle --offline testClasses",
    flags: ALLOW_CACHES,
    exclusions: GRADLE_STATE,
  },
];
