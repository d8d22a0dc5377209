000010 IDENTIFICATION DIVISION.                                         GLP00010
000020 PROGRAM-ID. GLPOST.                                              GLP00020
000030* PROVES A JOURNAL BATCH AND TOTALS IT BY ACCOUNT CLASS.          GLP00030
000040* CLASS 4 IS INCOME. CLASSES 5 AND 6 ARE COSTS.                   GLP00040
000050 ENVIRONMENT DIVISION.                                            GLP00050
000060 INPUT-OUTPUT SECTION.                                            GLP00060
000070 FILE-CONTROL.                                                    GLP00070
000080     SELECT JOURNAL-FILE ASSIGN TO JOURNAL                        GLP00080
000090         FILE STATUS IS JOURNAL-STATUS.                           GLP00090
000100 DATA DIVISION.                                                   GLP00100
000110 FILE SECTION.                                                    GLP00110
000120 FD  JOURNAL-FILE.                                                GLP00120
000130     COPY JRNLREC.                                                GLP00130
000140 WORKING-STORAGE SECTION.                                         GLP00140
000150 77  JOURNAL-STATUS      PIC XX.                                  GLP00150
000160 77  REJECT-REASON       PIC X(10).                               GLP00160
000170 77  REJECT-COUNT        PIC 9(5) VALUE 0.                        GLP00170
000180 77  TOTAL-DEBITS        PIC S9(11)V99 COMP-3 VALUE 0.            GLP00180
000190 77  TOTAL-CREDITS       PIC S9(11)V99 COMP-3 VALUE 0.            GLP00190
000200 77  REPORT-AMOUNT       PIC ZZZ,ZZZ,ZZ9.99CR.                    GLP00200
000210 01  CLASS-TOTALS.                                                GLP00210
000220     02  CLASS-NET       PIC S9(9)V99 OCCURS 6 VALUE 0.           GLP00220
000230 PROCEDURE DIVISION.                                              GLP00230
000240 010-OPEN-BATCH.                                                  GLP00240
000250     OPEN INPUT JOURNAL-FILE.                                     GLP00250
000260     IF JOURNAL-STATUS NOT EQUAL TO '00'                          GLP00260
000270         DISPLAY 'GLPOST CANNOT OPEN JOURNAL ' JOURNAL-STATUS     GLP00270
000280         MOVE 16 TO RETURN-CODE                                   GLP00280
000290         STOP RUN.                                                GLP00290
000300 020-READ-LOOP.                                                   GLP00300
000310     READ JOURNAL-FILE AT END GO TO 030-END-OF-BATCH.             GLP00310
000320     IF JOURNAL-STATUS NOT EQUAL TO '00'                          GLP00320
000330         ADD 1 TO REJECT-COUNT                                    GLP00330
000340         GO TO 030-END-OF-BATCH.                                  GLP00340
000350     PERFORM 100-EDIT-LINE.                                       GLP00350
000360     PERFORM 200-POST-LINE THRU 290-POST-EXIT.                    GLP00360
000370     GO TO 020-READ-LOOP.                                         GLP00370
000380 030-END-OF-BATCH.                                                GLP00380
000390     CLOSE JOURNAL-FILE.                                          GLP00390
000400     PERFORM 300-PROVE-BATCH.                                     GLP00400
000410     PERFORM 400-SHOW-RESULT.                                     GLP00410
000420     STOP RUN.                                                    GLP00420
000430* CHECK THE ACCOUNT CLASS, THE PERIOD AND THE SIDE.               GLP00430
000440 100-EDIT-LINE.                                                   GLP00440
000450     MOVE SPACES TO REJECT-REASON.                                GLP00450
000460     IF JNL-CLASS < 1 OR JNL-CLASS > 6                            GLP00460
000470         MOVE 'BAD CLASS' TO REJECT-REASON.                       GLP00470
000480     IF JNL-PERIOD < 1 OR JNL-PERIOD > 13                         GLP00480
000490         MOVE 'BAD PERIOD' TO REJECT-REASON.                      GLP00490
000500     IF NOT JNL-DEBIT AND NOT JNL-CREDIT                          GLP00500
000510         MOVE 'BAD SIDE' TO REJECT-REASON.                        GLP00510
000520 200-POST-LINE.                                                   GLP00520
000530     IF REJECT-REASON NOT EQUAL TO SPACES                         GLP00530
000540         ADD 1 TO REJECT-COUNT                                    GLP00540
000550         GO TO 290-POST-EXIT.                                     GLP00550
000560     IF JNL-DEBIT                                                 GLP00560
000570         ADD JNL-AMOUNT TO TOTAL-DEBITS CLASS-NET (JNL-CLASS)     GLP00570
000580     ELSE                                                         GLP00580
000590         ADD JNL-AMOUNT TO TOTAL-CREDITS                          GLP00590
000600         SUBTRACT JNL-AMOUNT FROM CLASS-NET (JNL-CLASS).          GLP00600
000610 290-POST-EXIT.                                                   GLP00610
000620     EXIT.                                                        GLP00620
000630* AN UNBALANCED BATCH IS AN ERROR. REJECTS ARE A WARNING.         GLP00630
000640 300-PROVE-BATCH.                                                 GLP00640
000650     IF TOTAL-DEBITS NOT EQUAL TO TOTAL-CREDITS                   GLP00650
000660         COMPUTE REPORT-AMOUNT = TOTAL-DEBITS - TOTAL-CREDITS     GLP00660
000670         DISPLAY 'OUT OF BALANCE BY ' REPORT-AMOUNT               GLP00670
000680         MOVE 8 TO RETURN-CODE                                    GLP00680
000690     ELSE                                                         GLP00690
000700         IF REJECT-COUNT > 0                                      GLP00700
000710             MOVE 4 TO RETURN-CODE.                               GLP00710
000720 400-SHOW-RESULT.                                                 GLP00720
000730     ADD CLASS-NET (4) CLASS-NET (5) CLASS-NET (6)                GLP00730
000740         GIVING REPORT-AMOUNT.                                    GLP00740
000750     DISPLAY 'EFFECT ON RESERVES ' REPORT-AMOUNT.                 GLP00750
