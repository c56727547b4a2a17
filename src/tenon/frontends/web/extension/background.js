// With `openPanelOnActionClick`, the click would open the panel without granting `activeTab`.
chrome.action.onClicked.addListener(({ windowId }) => chrome.sidePanel.open({ windowId }));
