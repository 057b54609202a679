<?xml version="1.0" encoding="UTF-8"?>
<CustomField xmlns="http://soap.sforce.com/2006/04/metadata">
    <fullName>Topic__c</fullName>
    <description>The topic that the event came from.</description>
    <label>Topic</label>
    <length>255</length>
    <type>Text</type>
</CustomField>
