; The Windows installer, for one user. install/package.sh defines VERSION, FILES and OUTPUT.
; It needs the WebView2 runtime, which Windows 11 has.

Unicode true
Name "Stratum Desktop"
OutFile "${OUTPUT}"
Icon "icon.ico"
InstallDir "$LOCALAPPDATA\Programs\Stratum Desktop"
RequestExecutionLevel user

!define UNINSTALL_KEY "Software\Microsoft\Windows\CurrentVersion\Uninstall\StratumDesktop"

Page instfiles
UninstPage uninstConfirm
UninstPage instfiles

Section
  SetOutPath "$INSTDIR"
  File "${FILES}\stratum-desktop.exe" "${FILES}\stratum.exe" "${FILES}\LICENSE" "icon.ico"
  WriteUninstaller "$INSTDIR\uninstall.exe"
  ; The shortcut starts in this folder, and Stratum would take its own for a project.
  SetOutPath "$PROFILE"
  CreateShortcut "$SMPROGRAMS\Stratum.lnk" "$INSTDIR\stratum-desktop.exe" "" "$INSTDIR\icon.ico"
  WriteRegStr HKCU "${UNINSTALL_KEY}" DisplayName "Stratum Desktop"
  WriteRegStr HKCU "${UNINSTALL_KEY}" DisplayVersion "${VERSION}"
  WriteRegStr HKCU "${UNINSTALL_KEY}" DisplayIcon "$INSTDIR\icon.ico"
  WriteRegStr HKCU "${UNINSTALL_KEY}" UninstallString '"$INSTDIR\uninstall.exe"'
SectionEnd

Section Uninstall
  Delete "$SMPROGRAMS\Stratum.lnk"
  Delete "$INSTDIR\stratum-desktop.exe"
  Delete "$INSTDIR\stratum.exe"
  Delete "$INSTDIR\LICENSE"
  Delete "$INSTDIR\icon.ico"
  Delete "$INSTDIR\uninstall.exe"
  ; WebView2 keeps its own files beside the program.
  RMDir /r "$INSTDIR\stratum-desktop.exe.WebView2"
  RMDir "$INSTDIR"
  DeleteRegKey HKCU "${UNINSTALL_KEY}"
SectionEnd
